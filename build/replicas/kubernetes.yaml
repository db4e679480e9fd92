# Two GPU replicas, for a load balancer that you already have: see docs/replicas.md. Set the image and the model.
#
#   kubectl create secret generic verbatim --from-literal=api-key=KEY
#   kubectl apply -f build/replicas/kubernetes.yaml
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: verbatim
spec:
  serviceName: verbatim
  replicas: 2
  # Replicas start together. Updates still replace one at a time.
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: verbatim}
  template:
    metadata:
      labels: {app: verbatim}
    spec:
      # Otherwise the Service named verbatim could set VERBATIM_PORT, which the server reads as --port.
      enableServiceLinks: false
      automountServiceAccountToken: false
      # The pause before SIGTERM, the drain, and time to write the prompt cache.
      terminationGracePeriodSeconds: 180
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: verbatim}
      containers:
        - name: verbatim
          image: verbatim:cuda # built from Dockerfile.cuda
          args:
            - --hf=ibm-granite/granite-4.0-350m
            - --gpu-layers=all # a pod without its GPU fails instead of serving slowly
            - --cache-dir=/models/prompts
            - --drain-timeout=120s
          env:
            - name: VERBATIM_API_KEY
              valueFrom:
                secretKeyRef: {name: verbatim, key: api-key}
          ports:
            - {name: http, containerPort: 8080}
          resources:
            requests: {cpu: "2", memory: 16Gi}
            limits: {memory: 16Gi, nvidia.com/gpu: 1}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: models, mountPath: /models}
          # /health answers 503 while the model downloads and loads, which may take 30 minutes here.
          startupProbe:
            httpGet: {path: /health, port: http}
            periodSeconds: 5
            failureThreshold: 360
          readinessProbe:
            httpGet: {path: /health, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          # It also answers 503 while a worker that died is loaded again; allow for the time that takes.
          livenessProbe:
            httpGet: {path: /health, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          lifecycle:
            # SIGTERM closes the listener at once, so first let the pod leave its Services.
            preStop:
              exec: {command: [sleep, "5"]}
  volumeClaimTemplates:
    - metadata:
        name: models
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 100Gi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: verbatim
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: verbatim}
---
# For a balancer that finds the pods by itself.
apiVersion: v1
kind: Service
metadata:
  name: verbatim
spec:
  clusterIP: None
  selector: {app: verbatim}
  ports:
    - {name: http, port: 8080, targetPort: http}
---
# An address for each replica that outlasts its pod, so that a restart moves no conversation for good.
apiVersion: v1
kind: Service
metadata:
  name: verbatim-0
spec:
  selector:
    statefulset.kubernetes.io/pod-name: verbatim-0
  ports:
    - {name: http, port: 8080, targetPort: http}
---
apiVersion: v1
kind: Service
metadata:
  name: verbatim-1
spec:
  selector:
    statefulset.kubernetes.io/pod-name: verbatim-1
  ports:
    - {name: http, port: 8080, targetPort: http}
