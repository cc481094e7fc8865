# A persistent cluster for many sweeps, with autoscaled workers. See docs/how-to/clusters.md.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: distfish
spec:
  rayVersion: "2.61.0"
  authOptions:
    mode: token
  enableInTreeAutoscaling: true
  autoscalerOptions:
    idleTimeoutSeconds: 180
  headGroupSpec:
    serviceType: ClusterIP # Exposes the dashboard API, which the operator needs, only internally.
    rayStartParams:
      num-cpus: "0" # The head runs only the driver: no actors or tasks.
      disable-usage-stats: "true"
    template:
      spec:
        containers:
          - name: head
            image: CHANGE_ME_IMAGE
            envFrom: # Only the driver reads inputs and writes results.
              - secretRef: { name: distfish-storage, optional: true }
            resources:
              requests: { cpu: "2", memory: 12Gi, ephemeral-storage: 20Gi }
              limits: { cpu: "2", memory: 12Gi }
  workerGroupSpecs:
    - groupName: spot
      replicas: 0
      minReplicas: 0
      maxReplicas: 20
      rayStartParams:
        disable-usage-stats: "true"
      template:
        spec:
          # The spot node label of GKE. On EKS it is `eks.amazonaws.com/capacityType: SPOT`.
          nodeSelector:
            cloud.google.com/gke-spot: "true"
          tolerations:
            - { key: cloud.google.com/gke-spot, operator: Exists, effect: NoSchedule }
          containers:
            - name: worker
              image: CHANGE_ME_IMAGE
              resources:
                requests: { cpu: "14", memory: 48Gi }
                limits: { cpu: "14", memory: 48Gi }
