# Workers keep nothing on disk: their state is in Kafka. The Secret is yours to create.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: bluewatch-worker
  labels: &labels
    app.kubernetes.io/name: bluewatch
    app.kubernetes.io/component: worker
spec:
  replicas: 3
  selector:
    matchLabels: *labels
  # A new pod that refuses its settings never gets ready, and the old ones then stay.
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  template:
    metadata:
      labels: *labels
    spec:
      automountServiceAccountToken: false
      # A Service named bluewatch-metrics would otherwise set BLUEWATCH_METRICS_PORT.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 40
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: *labels
      containers:
        - name: worker
          image: bluewatch
          args: [worker]
          envFrom:
            - configMapRef: {name: bluewatch-worker}
          env:
            - {name: BLUEWATCH_TLS_CA, value: /etc/bluewatch/ca.pem}
            - {name: BLUEWATCH_SASL_PASSWORD_FILE, value: /etc/bluewatch/password}
          ports:
            - {name: metrics, containerPort: 9464}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            failureThreshold: 90
          # It passes while Kafka is down, which no restart would cure.
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
          # No CPU limit: a worker uses one core at most, and throttling delays its heartbeats.
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: kafka, mountPath: /etc/bluewatch, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: kafka
          secret: {secretName: bluewatch-kafka, defaultMode: 288}  # 0440
        - name: tmp
          emptyDir: {sizeLimit: 64Mi}
---
# Headless, so that Prometheus finds each pod by DNS, ready or not.
apiVersion: v1
kind: Service
metadata:
  name: bluewatch-worker
  labels: &labels
    app.kubernetes.io/name: bluewatch
    app.kubernetes.io/component: worker
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: *labels
  ports:
    - {name: metrics, port: 9464, targetPort: metrics}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: bluewatch-worker
  labels: &labels
    app.kubernetes.io/name: bluewatch
    app.kubernetes.io/component: worker
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: *labels
