apiVersion: v1
kind: ConfigMap
metadata: { name: settings }
data:
  currency: {{ quote .Values.currency }}
---
apiVersion: v1
kind: Secret
metadata: { name: till }
stringData:
  pin: {{ .Values.pin | default "none" | quote }}
  salt: {{ randAlphaNum 16 | quote }}
---
apiVersion: shop.example.com/v1
kind: Shelf
metadata: { name: front }
spec: { width: 3 }
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: shop }
spec:
  replicas: {{ .Values.replicas }}
  selector: { matchLabels: { app: shop } }
  template:
    metadata: { labels: { app: shop } }
    spec:
      containers:
        - name: main
          image: "shop:{{ .Values.tag }}"
          resources: { requests: { cpu: 0.5, memory: 1024Mi } }
{{- if .Values.storage }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: { name: orders }
spec: { accessModes: [ReadWriteOnce], resources: { requests: { storage: 1Gi } } }
{{- end }}
