package cli

import (
	"encoding/json"
	"io"

	"github.com/spf13/cobra"
)

// addFormatFlag gives a command that prints a table the choice of JSON.
func addFormatFlag(cmd *cobra.Command, format *string) {
	cmd.Flags().StringVarP(format, "output", "o", "table", "table or json")
	completeFlag(cmd, "output", oneOf("table", "json"))
}

func checkFormat(format string) error {
	if format != "table" && format != "json" {
		return usagef("--output must be table or json, not %q", format)
	}
	return nil
}

func printJSON[T any](out io.Writer, value T) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}
