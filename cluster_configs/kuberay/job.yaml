# One sweep, on a cluster that exists only while it runs. See docs/how-to/clusters.md.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: distfish-sweep
spec:
  entrypoint: distfish sweep --config /etc/distfish/sweep.toml --address auto
  backoffLimit: 2 # A retry resumes from the stored results.
  shutdownAfterJobFinishes: true
  ttlSecondsAfterFinished: 300
  rayClusterSpec:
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
              volumeMounts:
                - { name: sweep, mountPath: /etc/distfish, readOnly: true }
          volumes:
            - name: sweep
              configMap: { name: distfish-sweep }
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
