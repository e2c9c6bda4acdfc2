package manager

// What the manager may do in every namespace. It creates and deletes none of
// its own kinds, and deletes no Secret.
//
// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=physicalhosts;beskar7machines;beskar7clusters,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=physicalhosts/status;beskar7machines/status;beskar7clusters/status,verbs=patch;update
// +kubebuilder:rbac:groups=cluster.x-k8s.io,resources=clusters;machines,verbs=get;list;watch
// +kubebuilder:rbac:groups="",resources=secrets,verbs=get;list;watch;create;update
// +kubebuilder:rbac:groups="",resources=configmaps,verbs=get;create;update;delete
// +kubebuilder:rbac:groups="";events.k8s.io,resources=events,verbs=create;patch

// The metrics endpoint asks Kubernetes who its clients are and what they may read.
//
// +kubebuilder:rbac:groups=authentication.k8s.io,resources=tokenreviews,verbs=create
// +kubebuilder:rbac:groups=authorization.k8s.io,resources=subjectaccessreviews,verbs=create

// Leader election, in the manager's own namespace. A rule for create cannot name its object.
//
// +kubebuilder:rbac:namespace=capb7-system,groups=coordination.k8s.io,resources=leases,verbs=create
// +kubebuilder:rbac:namespace=capb7-system,groups=coordination.k8s.io,resources=leases,resourceNames=beskar7.infrastructure.cluster.x-k8s.io,verbs=get;update
