apiVersion: apps/v1
kind: Deployment
metadata:
  name: capb7-controller-manager
  namespace: capb7-system
  labels:
    app.kubernetes.io/name: capb7-controller-manager
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: capb7-controller-manager
  template:
    metadata:
      labels:
        app.kubernetes.io/name: capb7-controller-manager
    spec:
      serviceAccountName: capb7-controller-manager
      terminationGracePeriodSeconds: 15
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      tolerations:
        - key: node-role.kubernetes.io/control-plane
          effect: NoSchedule
      containers:
        - name: manager
          image: beskar7-manager:dev
          imagePullPolicy: IfNotPresent
          command: [/manager]
          # Add --bootstrap-url-base=https://<the Service's external address>:8082.
          # For the built-in first boot stage, also add --netboot-bind-address=:8083
          # and --netboot-allowed-cidrs=<the provisioning network>.
          # To inspect or erase a host on request, add --inspector-image-url=<the inspector's directory>.
          args:
            - --health-probe-bind-address=:8081
            - --media-http-bind-address=:8084
            - --media-cache-dir=/var/cache/media
          env:
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
            # Near its limit, the manager collects garbage sooner and is not killed.
            - name: CONTAINER_MEMORY_LIMIT
              valueFrom:
                resourceFieldRef:
                  resource: limits.memory
          ports:
            - {name: health, containerPort: 8081}
            - {name: callback, containerPort: 8082}
            - {name: netboot, containerPort: 8083}
            - {name: media, containerPort: 8084}
            - {name: metrics, containerPort: 8443}
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 1
            timeoutSeconds: 3
            failureThreshold: 5
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            initialDelaySeconds: 30
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: {cpu: 100m, memory: 64Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: media, mountPath: /var/cache/media}
      volumes:
        # The base images of virtual media.
        - name: media
          emptyDir: {}
