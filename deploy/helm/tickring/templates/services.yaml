apiVersion: v1
kind: Service
metadata:
  name: {{ include "tickring.name" . }}
  labels: {{- include "tickring.labels" . | nindent 4 }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "tickring.selector" . | nindent 4 }}
  ports:
    - {name: http, port: {{ .Values.service.port }}, targetPort: http}
---
# Every node, firing or not: for Prometheus, and for switching a datacenter back on.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "tickring.name" . }}-nodes
  labels: {{- include "tickring.labels" . | nindent 4 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "tickring.selector" . | nindent 4 }}
  ports:
    - {name: http, port: 7420, targetPort: http}
