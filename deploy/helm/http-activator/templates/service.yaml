apiVersion: v1
kind: Service
metadata:
  {{- include "activator.metadata" . | nindent 2 }}
  annotations:
    # Even in a namespace that opts in, the activator does not serve itself.
    http-activator/enabled: "false"
spec:
  ipFamilyPolicy: PreferDualStack
  selector:
    {{- include "activator.selector" . | nindent 4 }}
  ports:
    - {name: http, port: 8080, targetPort: http}
    - {name: admin, port: 9090, targetPort: admin}
