# Put your registry before the image name. The image holds the guard against Ray's cloud probes.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: wq-lab
spec:
  rayVersion: 2.61.0
  authOptions: {mode: token}
  enableInTreeAutoscaling: true
  autoscalerOptions: {version: v2, idleTimeoutSeconds: 300}
  headGroupSpec:
    # Drivers run here, but no pack or evaluator. Keep it off pre-emptible nodes.
    rayStartParams: {num-cpus: "0", num-gpus: "0"}
    template:
      spec:
        <<: &pod
          securityContext:
            runAsNonRoot: true
            fsGroup: 1000
            fsGroupChangePolicy: OnRootMismatch
            seccompProfile: {type: RuntimeDefault}
          volumes:
            - name: runs
              persistentVolumeClaim: {claimName: wq-lab-runs}
        containers:
          - <<: &container
              name: ray
              # Every node needs the same Python and the same MuJoCo, even those with no GPU.
              image: wq-lab:gpu
              volumeMounts: [{name: runs, mountPath: /runs}]
              securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
            resources: {limits: {cpu: "4", memory: 16Gi}}
  workerGroupSpecs:
    - groupName: gpu
      minReplicas: 0
      maxReplicas: 8
      rayStartParams: {}
      template:
        spec:
          <<: *pod
          tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
          containers:
            - <<: *container
              resources: {limits: {cpu: "3", memory: 24Gi, nvidia.com/gpu: "1"}}
    - groupName: cpu
      minReplicas: 0
      maxReplicas: 8
      rayStartParams: {}
      template:
        spec:
          <<: *pod
          containers:
            - <<: *container
              resources: {limits: {cpu: "14", memory: 24Gi}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: wq-lab-runs
spec:
  # Add a storageClassName if the default class cannot be shared between nodes.
  accessModes: [ReadWriteMany]
  resources: {requests: {storage: 200Gi}}
