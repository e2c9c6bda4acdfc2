package node

import _ "embed"

// confinement gives a node what containerd and the kubelet need, but not the machine's
// devices, clock, modules or kernel log. The OS's shield.sh keeps it from the kernel's
// settings. Together they stop accidents, and not a root who means to get out.
var confinement = []string{
	"--cap-add=ALL",
	"--cap-drop=SYS_TIME,SYS_MODULE,SYS_RAWIO,SYS_RESOURCE,SYS_PACCT,SYS_TTY_CONFIG,SYSLOG,WAKE_ALARM,BLOCK_SUSPEND,AUDIT_CONTROL,MAC_ADMIN,MAC_OVERRIDE",
	"--security-opt=unmask=ALL", "--security-opt=apparmor=unconfined", "--security-opt=label=disable",
	// runc cannot start a privileged pod, such as kube-proxy, below a cgroup that forbids any
	// device. So the node may use them all, but has no file for one, and cannot make any.
	"--device-cgroup-rule=a *:* rwm",
}

// seccompProfile refuses kexec, swap and the making of device files, except for an overlay's
// whiteouts. Where runc cannot make a pod's /dev/null, it binds the node's. A call to reboot
// ends only the container.
//
//go:embed seccomp.json
var seccompProfile []byte
