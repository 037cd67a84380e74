# pmud and its exporter on every node. docs/howto-containers.md says how to use this, and what is
# lost without each privilege. It has run under runc, and on no cluster.
#
# Put the name of your own image in the two places below. The pods wait for the Secret pmud-token.
apiVersion: v1
kind: Namespace
metadata:
  name: pmud
  labels:
    # No lower level admits hostPID, a hostPath or these capabilities.
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: pmud-settings
  namespace: pmud
data:
  pmud.conf: |
    [Daemon]
    DiskMax=1G
---
# Each key is a profile. The image's own default.conf counts and samples every container and service.
apiVersion: v1
kind: ConfigMap
metadata:
  name: pmud-profiles
  namespace: pmud
data: {}
---
# Neither container calls out.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: pmud
  namespace: pmud
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: pmud
  policyTypes: [Egress]
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: pmud
  namespace: pmud
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: pmud
  updateStrategy:
    rollingUpdate:
      # One daemon at a time has a node's pins and history.
      maxSurge: 0
      maxUnavailable: 10%
  template:
    metadata:
      labels:
        app.kubernetes.io/name: pmud
      annotations:
        kubectl.kubernetes.io/default-container: pmud
    spec:
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      automountServiceAccountToken: false
      enableServiceLinks: false
      # Samples name processes by PID, and their programs are found through /proc.
      hostPID: true
      securityContext:
        # containerd's profile allows bpf() and perf_event_open() with BPF and PERFMON.
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: pmud
          image: pmud:0.1.0
          command:
            - pmud
            - --config=/etc/pmud/settings/pmud.conf
            - --state=/var/lib/pmud
            - --pin=/sys/fs/bpf/pmud
          securityContext:
            # Kubernetes gives capabilities to no other user.
            runAsUser: 0
            runAsGroup: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            # The default profile forbids writing to /sys/fs/bpf, and reading the mappings of the
            # node's own processes.
            appArmorProfile:
              type: Unconfined
            # SELinux's type for containers that manage the host.
            seLinuxOptions:
              type: spc_t
            capabilities:
              drop: [ALL]
              add:
                - PERFMON             # perf events
                - BPF                 # the hook, the stack walker and the pins
                - SYS_PTRACE          # other processes' mappings and root directories
                - DAC_READ_SEARCH     # programs that only their owner may read
                - CHECKPOINT_RESTORE  # programs that have been deleted or replaced
                - SYSLOG              # the kernel's symbols
                - IPC_LOCK            # ring buffers, since a pod cannot raise RLIMIT_MEMLOCK
                # Only where kernel.perf_event_paranoid is 3 or more, as on Debian and Ubuntu:
                # - SYS_ADMIN
          resources:
            requests:
              cpu: 20m
              memory: 256Mi
            limits:
              memory: 1Gi
          volumeMounts:
            - {name: socket, mountPath: /run/pmud}
            - {name: settings, mountPath: /etc/pmud/settings, readOnly: true}
            - {name: profiles, mountPath: /etc/pmud/profiles.d, readOnly: true}
            - {name: history, mountPath: /var/lib/pmud}
            - {name: bpffs, mountPath: /sys/fs/bpf}
            - {name: cgroups, mountPath: /sys/fs/cgroup, readOnly: true}
            - {name: pod-logs, mountPath: /var/log/pods, readOnly: true}
            - {name: container-logs, mountPath: /var/log/containers, readOnly: true}
        - name: exporter
          image: pmud:0.1.0
          command:
            - pmuctl
            - serve
            - --listen=:7683
            - --token-file=/etc/pmud/token/token
            - --pprof
          env:
            # Where it notes how far each pprof target has been pulled, for when it restarts.
            - {name: RUNTIME_DIRECTORY, value: /run/exporter}
          ports:
            - {name: metrics, containerPort: 7683}
          readinessProbe:
            httpGet: {path: /, port: metrics}
          securityContext:
            # The image's group pmud, which may read everything and change nothing.
            runAsUser: 65520
            runAsGroup: 65520
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          resources:
            requests:
              cpu: 10m
              memory: 32Mi
            limits:
              memory: 1Gi
          volumeMounts:
            - {name: socket, mountPath: /run/pmud, readOnly: true}
            - {name: pulls, mountPath: /run/exporter}
            - {name: token, mountPath: /etc/pmud/token, readOnly: true}
      volumes:
        - name: socket
          emptyDir: {}
        - name: pulls
          emptyDir: {}
        - name: settings
          configMap: {name: pmud-settings}
        - name: profiles
          configMap: {name: pmud-profiles}
        - name: token
          secret: {secretName: pmud-token}
        # The history outlives the pod, and a reboot.
        - name: history
          hostPath: {path: /var/lib/pmud, type: DirectoryOrCreate}
        # The totals outlive the pod, and counting goes on while it is down.
        - name: bpffs
          hostPath: {path: /sys/fs/bpf, type: Directory}
        # A pod has a cgroup namespace, in which its own mount would show only itself.
        - name: cgroups
          hostPath: {path: /sys/fs/cgroup, type: Directory}
        # The names of pods and containers are those of entries here. No log is read.
        - name: pod-logs
          hostPath: {path: /var/log/pods, type: DirectoryOrCreate}
        - name: container-logs
          hostPath: {path: /var/log/containers, type: DirectoryOrCreate}
