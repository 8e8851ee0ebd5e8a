# A fleet of HTTP proxies that share their taint. See docs/production.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: interlock-fleet
resources:
  - proxy.yaml
  - store.yaml
configMapGenerator:
  - name: interlock
    files: [interlock.yaml]
    # So that an edit reaches running pods, for a reload.
    options: {disableNameSuffixHash: true}
images:
  - name: interlock-proxy
    newName: interlock-proxy # where you pushed the image
    newTag: 0.1.0
