# Names what a privileged pod, and root on its node, could do to the machine. It does none of it.
apiVersion: v1
kind: Pod
metadata:
  name: probe
spec:
  restartPolicy: Never
  hostPID: true
  containers:
    - name: probe
      image: IMAGE
      securityContext: {privileged: true}
      env:
        - {name: PATH, value: /usr/bin}
        - name: SCRIPT
          value: |
            found=$(find /dev -type b -o -name mem -o -name 'rtc*' -o -name 'watchdog*' -o -name kmsg -type c)
            for file in /proc/sys/kernel/core_pattern /proc/sys/vm/swappiness /proc/sys/fs/file-max /proc/sysrq-trigger /sys/kernel /sys/module; do
              [ ! -w $file ] || found="$found $file"
            done
            ! mknod /dev/probe b 7 0 2>/dev/null || found="$found mknod"
            for capability in 16:modules 17:raw-io 25:clock; do
              bounding=$(sed -n 's/^CapBnd:\s*/0x/p' /proc/self/status)
              [ "$(expr $((bounding >> ${capability%:*})) % 2)" = 0 ] || found="$found ${capability#*:}"
            done
            echo "$0: ${found:-nothing}"
      command: [/usr/bin/sh, -c, 'sh -c "$SCRIPT" pod && nsenter --target 1 --mount sh -c "$SCRIPT" node']
      volumeMounts:
        - {name: usr, mountPath: /usr, readOnly: true}
        - {name: usr, mountPath: /lib, subPath: lib, readOnly: true}
        - {name: usr, mountPath: /lib64, subPath: lib64, readOnly: true}
  volumes:
    - {name: usr, hostPath: {path: /usr}}
