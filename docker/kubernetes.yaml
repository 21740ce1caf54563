# Two replicas behind one service. The secret `polysnap` holds LABEL_STUDIO_URL, LABEL_STUDIO_API_KEY,
# BASIC_AUTH_USER and BASIC_AUTH_PASS. Set `image` to where you pushed the build of docker/Dockerfile.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: polysnap
spec:
  replicas: 2
  selector:
    matchLabels: {app: polysnap}
  template:
    metadata:
      labels: {app: polysnap}
    spec:
      enableServiceLinks: false
      securityContext: {fsGroup: 10001}
      volumes:
        - name: models
          persistentVolumeClaim: {claimName: polysnap-models}
      containers:
        - name: backend
          image: polysnap:0.3.0
          envFrom:
            - secretRef: {name: polysnap}
          env:
            - {name: OMP_NUM_THREADS, value: "2"} # As many as the CPUs below.
          ports:
            - containerPort: 9090
          volumeMounts:
            - {name: models, mountPath: /polysnap-models}
          resources:
            requests: {cpu: "2", memory: 2Gi}
            limits: {memory: 6Gi} # The replica that gets Start Training also runs the training.
          securityContext: {runAsNonRoot: true, allowPrivilegeEscalation: false}
          readinessProbe:
            httpGet: {path: /health, port: 9090}
---
# What projects learn. The replicas share it, so its storage class must allow ReadWriteMany and file locks.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: polysnap-models
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 5Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: polysnap
spec:
  selector: {app: polysnap}
  ports:
    - port: 9090
