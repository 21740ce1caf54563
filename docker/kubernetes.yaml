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
      containers:
        - name: backend
          image: polysnap:0.1.0
          envFrom:
            - secretRef: {name: polysnap}
          env:
            - {name: OMP_NUM_THREADS, value: "2"} # As many as the CPUs below.
          ports:
            - containerPort: 9090
          resources:
            requests: {cpu: "2", memory: 2Gi}
            limits: {memory: 3Gi}
          securityContext: {runAsNonRoot: true, allowPrivilegeEscalation: false}
          readinessProbe:
            httpGet: {path: /health, port: 9090}
---
apiVersion: v1
kind: Service
metadata:
  name: polysnap
spec:
  selector: {app: polysnap}
  ports:
    - port: 9090
