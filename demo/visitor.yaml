apiVersion: v1
kind: Pod
metadata:
  name: visitor
spec:
  restartPolicy: Never
  terminationGracePeriodSeconds: 0
  containers:
    - name: visitor
      image: busybox:1
      command: [sh, -c]
      args:
        - |
          for i in $(seq 6000); do
            timeout 5 wget -q -O - http://web/ 2>/dev/null || echo unanswered
            sleep 0.05
          done
