package cli

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/beskar7-lab/beskar7/lab/internal/workstation/tools"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/version"
)

func (a *app) version() *cobra.Command {
	var format string
	cmd := &cobra.Command{
		Use:   "version",
		Short: "Show the versions of b7lab and of what a lab runs",
		Example: `  b7lab version
  b7lab version -o json`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return a.print(versions(format, a.bin)) },
	}
	addFormatFlag(cmd, &format)
	return cmd
}

// versionLine names this build, as in "b7lab v0.1.0 (commit 0123456789ab)".
func versionLine() string { return "b7lab " + version.Running().String() }

func versions(format string, bin tools.Dir) (string, error) {
	all := struct {
		version.Build
		HelperFiles string `json:"helperFiles"`
		Kubernetes  string `json:"kubernetes"`
		ClusterAPI  string `json:"clusterAPI"`
		Kind        string `json:"kind"`
	}{version.Running(), string(bin), bin.Version(tools.Kubeadm), bin.Version(tools.CAPICore), bin.Version(tools.KindBase)}
	if format == "json" {
		return toJSON(all)
	}
	const unknown = "unknown; see b7lab doctor"
	return fmt.Sprintf(`%s
Go:            %s
Helper files:  %s
Kubernetes:    %s
Cluster API:   %s
kind:          %s
`, versionLine(), all.Go, all.HelperFiles, cmp.Or(all.Kubernetes, unknown), cmp.Or(all.ClusterAPI, unknown), cmp.Or(all.Kind, unknown)), nil
}
