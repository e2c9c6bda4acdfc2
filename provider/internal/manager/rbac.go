package manager

// The rights of the manager itself. Each other package lists what it needs.

// The metrics endpoint asks Kubernetes who its clients are and what they may read.
//
// +kubebuilder:rbac:groups=authentication.k8s.io,resources=tokenreviews,verbs=create
// +kubebuilder:rbac:groups=authorization.k8s.io,resources=subjectaccessreviews,verbs=create

// Leader election, in the manager's own namespace. A rule for create cannot name its object.
//
// +kubebuilder:rbac:namespace=capb7-system,groups=coordination.k8s.io,resources=leases,verbs=create
// +kubebuilder:rbac:namespace=capb7-system,groups=coordination.k8s.io,resources=leases,resourceNames=beskar7.infrastructure.cluster.x-k8s.io,verbs=get;update
// +kubebuilder:rbac:namespace=capb7-system,groups="",resources=events,verbs=create;patch
