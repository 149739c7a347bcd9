apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
  annotations: { helm.sh/hook: pre-install, helm.sh/hook-delete-policy: hook-succeeded }
spec:
  template:
    spec: { restartPolicy: Never, containers: [{ name: main, image: "depot:1" }] }
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: depot
  labels:
spec:
  serviceName: depot
  selector: { matchLabels: { app: depot } }
  template:
    metadata: { labels: { app: depot } }
    spec:
      containers: [{ name: main, image: "depot:1", env: [{ name: EMPTY, value: "" }], ports: [{ containerPort: 80 }] }]
      tolerations: []
  volumeClaimTemplates:
    - metadata: { name: data }
      spec: { accessModes: [ReadWriteOnce], resources: { requests: { storage: 1024Mi } } }
---
apiVersion: v1
kind: Service
metadata: { name: depot }
spec: { type: LoadBalancer, clusterIP: "", selector: { app: depot }, ports: [{ port: 80 }] }
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: { name: depot }
spec: { podSelector: {}, ingress: [{ ports: [{ port: 80 }] }] }
