# For `ray up`. Put your registry before the image name, and give each node type an ImageId with
# Docker; the GPU type's also needs NVIDIA's container toolkit and a driver for CUDA 13.
cluster_name: wq-lab
auth_mode: token
max_workers: 16
idle_timeout_minutes: 5
provider: {type: aws, region: us-west-2, cache_stopped_nodes: false}
# Its user id is the images' 1000, so a container can read the token that `ray up` copies.
auth: {ssh_user: ubuntu}
docker:
  container_name: wq-lab
  # Every node needs the same Python and the same MuJoCo, even those with no GPU.
  image: wq-lab:gpu
  run_options:
    - --ulimit nofile=65536:65536
    # Lets wq-lab take the keys for S3 from the instance's role.
    - --env AWS_EC2_METADATA_DISABLED=false

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0}
    node_config:
      InstanceType: m7i.xlarge
      BlockDeviceMappings: &disk [{DeviceName: /dev/sda1, Ebs: {VolumeSize: 200}}]
  gpu:
    min_workers: 0
    max_workers: 8
    resources: {CPU: 4, GPU: 1}
    docker: {worker_run_options: [--gpus all]}
    node_config:
      <<: &worker
        BlockDeviceMappings: *disk
        InstanceMarketOptions: {MarketType: spot}
        # Create this profile, with access to the bucket of --out. The head's role must be
        # allowed to pass it.
        IamInstanceProfile: {Name: wq-lab-worker}
      InstanceType: g6e.xlarge
  cpu:
    min_workers: 0
    max_workers: 8
    resources: {CPU: 16}
    node_config:
      <<: *worker
      InstanceType: c7a.4xlarge

# Ray's defaults would install a nightly build, and serve the dashboard on every interface.
setup_commands: []
head_setup_commands: [uv pip install boto3]
head_start_ray_commands:
  - ray stop
  # `ray up` writes this file, which also keeps the head from probing other clouds' addresses.
  - ray start --head --port=6379 --dashboard-host=127.0.0.1 --disable-usage-stats
    --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ray start --address=$RAY_HEAD_IP:6379
