resources:
  - namespace.yaml
  - activator.yaml

# Name the image that you built from deploy/Dockerfile.
images:
  - name: http-activator
    newName: http-activator
    newTag: dev
