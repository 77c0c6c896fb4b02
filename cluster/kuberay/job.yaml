# One sweep on the cluster of cluster.yaml. Deleting it and applying it again resumes the sweep.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: wq-lab-velocity
spec:
  clusterSelector: {ray.io/cluster: wq-lab}
  entrypoint: python -m wq_lab sweep velocity --out /runs/velocity
