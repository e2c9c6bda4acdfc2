// Package shard tells which objects a manager with --watch-filter serves.
//
// The cache still holds the objects of other shards, because safety depends on
// them: a host that their machine runs on must not be claimed, nor a MAC that
// their host shares be booted.
package shard

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Filter is the value that an object's label cluster.x-k8s.io/watch-filter must
// have. The empty filter takes every object.
type Filter string

// Serves reports whether obj belongs to the shard.
func (f Filter) Serves(obj metav1.Object) bool {
	return f == "" || obj.GetLabels()[clusterv1.WatchLabel] == string(f)
}

// ApplyToList makes the filter an option of client.List.
func (f Filter) ApplyToList(opts *client.ListOptions) {
	if f != "" {
		client.MatchingLabels{clusterv1.WatchLabel: string(f)}.ApplyToList(opts)
	}
}
