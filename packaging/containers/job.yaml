# SPDX-License-Identifier: MIT
# One pod for each task. Pod N runs the script task-N in a box on a fresh clone, and leaves
# changes.patch, log.jsonl, output and status in the folder N of the volume agentjail-results.
# Set the image, REPOSITORY, the tasks, and `completions` to their number.
apiVersion: v1
kind: ConfigMap
metadata:
  name: agentjail-tasks
data:
  policy.conf: |
    proc = host
    timeout = 1h
    allow = @npm
  task-0: |
    npm update --package-lock-only
  task-1: |
    npm audit fix --package-lock-only
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: agentjail-results
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 1Gi
---
apiVersion: batch/v1
kind: Job
metadata:
  name: agentjail
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  backoffLimitPerIndex: 0 # a task that fails is not tried again, and the others go on
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        fsGroup: 1000
      containers:
        - name: task
          image: IMAGE # with agentjail, git, diff and the tasks' tools
          env:
            - {name: REPOSITORY, value: "https://git.example/project.git"}
          command:
            - sh
            - -ec
            - |
              results=/results/$JOB_COMPLETION_INDEX
              export HOME=/scratch/home
              mkdir -p "$results" "$HOME"
              git clone --quiet -- "$REPOSITORY" /scratch/project
              cd /scratch/project
              status=0
              agentjail --policy /tasks/policy.conf --review --log "$results/log.jsonl" \
                  -- sh -ec "$(cat "/tasks/task-$JOB_COMPLETION_INDEX" || echo exit 127)" \
                  >"$results/output" 2>&1 || status=$?
              echo "$status" >"$results/status"
              cat "$results/output"
              agentjail diff --patch >"$results/changes.patch"
              exit "$status"
          securityContext:
            runAsNonRoot: true
            runAsUser: 1000
            runAsGroup: 1000
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: Localhost, localhostProfile: agentjail.json}
            # Remove this line if the nodes have no AppArmor.
            appArmorProfile: {type: Localhost, localhostProfile: agentjail-container}
          volumeMounts:
            - {name: tasks, mountPath: /tasks, readOnly: true}
            - {name: scratch, mountPath: /scratch}
            - {name: results, mountPath: /results}
      volumes:
        - {name: tasks, configMap: {name: agentjail-tasks}}
        - {name: scratch, emptyDir: {}}
        - {name: results, persistentVolumeClaim: {claimName: agentjail-results}}
