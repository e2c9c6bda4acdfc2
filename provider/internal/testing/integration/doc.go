// Package integration has only tests. They run the whole manager, with the
// shipped roles, against a real kube-apiserver and etcd and against fake BMCs
// that speak HTTPS. The tests play the parts of Cluster API and the inspector.
package integration
