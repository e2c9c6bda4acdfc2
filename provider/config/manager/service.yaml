apiVersion: v1
kind: Service
metadata:
  name: capb7-controller-manager
  namespace: capb7-system
spec:
  type: LoadBalancer
  # The allow-list, the rate limit and the nonce all go by the client's address,
  # which the default policy would replace with a node's.
  externalTrafficPolicy: Local
  selector:
    app.kubernetes.io/name: capb7-controller-manager
  ports:
    - name: callback
      port: 8082
      targetPort: callback
    - name: netboot
      port: 8083
      targetPort: netboot
    # Virtual media without TLS, only for BMCs whose credentials Secret allows that.
    - name: media
      port: 8084
      targetPort: media
