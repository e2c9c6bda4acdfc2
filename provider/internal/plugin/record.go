package plugin

import (
	"bytes"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/beskar7-lab/beskar7/internal/printable"
)

func (a *app) record() *cobra.Command {
	var (
		flags targetFlags
		file  string
	)
	cmd := &cobra.Command{
		Use:   "record (HOST | ADDRESS --credentials SECRET) -o FILE",
		Short: "Save what a BMC serves, without what identifies it",
		Long: `Save the part of a BMC's Redfish tree that the provider uses, reading only. Serial numbers,
MACs, addresses and names are replaced, so the file can go in a bug report or in a lab file.
It holds what the BMC serves, and not how it answers writes.`,
		Example: "  kubectl b7 record server-1 -o r640.json",
		Args:    takes(1, "one host or address"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if file == "" {
				return errors.New("name the recording with -o FILE, or -o - for standard output")
			}
			ctx := cmd.Context()
			reader, err := flags.reader()
			if err != nil {
				return err
			}
			c, err := a.connect()
			if err != nil {
				return err
			}
			targets, err := flags.resolve(ctx, c, reader, args)
			if err != nil {
				return err
			}
			grant, err := targets[0].authorize(ctx)
			if err != nil {
				return err
			}
			ctx, stop := interruptible(ctx)
			defer stop()
			recorded, err := reader.Record(ctx, grant)
			if ctx.Err() != nil {
				return errInterrupted
			} else if err != nil {
				return err
			}
			var text bytes.Buffer
			if err := recorded.Write(&text); err != nil {
				return err
			}
			return a.save(file, text.Bytes())
		},
	}
	flags.addTo(cmd)
	cmd.Flags().StringVarP(&file, "output", "o", "", "The file to write, or - for standard output")
	return cmd
}

func (a *app) save(file string, content []byte) error {
	if file == "-" {
		if isTerminal(a.Out) {
			content = []byte(printable.Text(string(content)))
		}
		_, err := a.Out.Write(content)
		return err
	}
	if err := os.WriteFile(file, content, 0o644); err != nil {
		return err
	}
	say(a.ErrOut, "Saved %s. Read it before you share it.", file)
	return nil
}
