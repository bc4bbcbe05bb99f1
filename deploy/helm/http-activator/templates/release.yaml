{{- if .Values.steering.enabled -}}
# Takes our EndpointSlices away before the replicas go, since a slice of dead
# addresses would also block OpenShift's own wake-up.
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "activator.name" . }}-release
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "activator.labels" . | nindent 4 }}
  annotations:
    helm.sh/hook: pre-delete
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  backoffLimit: 2
  # Its log lists the Services that are still idle.
  ttlSecondsAfterFinished: 86400
  template:
    metadata:
      labels:
        {{- include "activator.labels" . | nindent 8 }}
        app.kubernetes.io/component: release
    spec:
      {{- include "activator.pod" . | nindent 6 }}
      restartPolicy: Never
      containers:
        - name: release
          {{- include "activator.container" . | nindent 10 }}
          args:
            - release
            - --lease-namespace={{ .Release.Namespace }}
            {{- range .Values.namespaces }}
            - --namespace={{ . }}
            {{- else }}
            - --all-namespaces
            {{- end }}
{{- end }}
