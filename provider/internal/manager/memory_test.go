package manager_test

import (
	"math"
	"runtime/debug"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/beskar7-lab/beskar7/provider/internal/manager"
)

func TestGoStaysBelowTheContainersMemoryLimit(t *testing.T) {
	assert.Contains(t, deploymentIn(t, kustomize(t, "clusterctl")).Spec.Template.Spec.Containers[0].Env, corev1.EnvVar{
		Name: manager.MemoryLimitVariable, ValueFrom: &corev1.EnvVarSource{ResourceFieldRef: &corev1.ResourceFieldSelector{Resource: "limits.memory"}},
	})

	defer debug.SetMemoryLimit(debug.SetMemoryLimit(math.MaxInt64))
	t.Setenv(manager.MemoryLimitVariable, "3000000000")
	t.Setenv("GOMEMLIMIT", "off")
	require.NoError(t, manager.LimitMemory())
	assert.EqualValues(t, math.MaxInt64, debug.SetMemoryLimit(-1), "an operator's own setting")

	t.Setenv("GOMEMLIMIT", "")
	require.NoError(t, manager.LimitMemory())
	assert.EqualValues(t, 2_000_000_000, debug.SetMemoryLimit(-1))

	t.Setenv(manager.MemoryLimitVariable, "512Mi")
	assert.ErrorContains(t, manager.LimitMemory(), "give a number of bytes")
}
