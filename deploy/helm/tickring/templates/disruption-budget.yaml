apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "tickring.name" . }}
  labels: {{- include "tickring.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "tickring.selector" . | nindent 6 }}
