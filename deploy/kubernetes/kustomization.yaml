apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - rbac.yaml
  - policy.yaml
  - daemonset.yaml
images:
  - name: interlock
    newName: interlock # where you pushed the image
    newTag: 0.1.0
