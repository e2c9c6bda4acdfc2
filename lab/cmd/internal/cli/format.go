package cli

import (
	"encoding/json"

	"github.com/spf13/cobra"
)

// addFormatFlag gives a command that prints a table the choice of JSON.
func addFormatFlag(cmd *cobra.Command, format *string) {
	cmd.Flags().StringVarP(format, "output", "o", "table", "table or json")
	completeFlag(cmd, "output", oneOf("table", "json"))
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if *format != "table" && *format != "json" {
			return usagef("--output must be table or json, not %q", *format)
		}
		return nil
	}
}

func toJSON(value any) (string, error) {
	text, err := json.MarshalIndent(value, "", "  ")
	return string(text) + "\n", err
}
