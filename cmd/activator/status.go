package main

import (
	"encoding/json"
	"os"

	"github.com/spf13/cobra"

	"github.com/http-activator/activator/activator/admin"
	"github.com/http-activator/activator/cmd/activator/internal/cli"
	"github.com/http-activator/activator/cmd/activator/internal/config"
)

func newStatusCommand() *cobra.Command {
	var address, output string
	command := &cobra.Command{
		Use:     "status",
		Short:   "Show a running activator's services",
		Example: "  activator status\n  activator status --admin 10.0.3.7:9090 -o json",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if output != "table" && output != "json" {
				return cli.Usagef("--output is %q: use table or json", output)
			}
			if variable := os.Getenv("ACTIVATOR_ADMIN"); variable != "" && !command.Flags().Changed("admin") {
				address = variable
			}
			list, err := admin.Fetch(command.Context(), address)
			if err != nil {
				return err
			}
			if output == "table" {
				return list.WriteTable(command.OutOrStdout())
			}
			encoder := json.NewEncoder(command.OutOrStdout())
			encoder.SetIndent("", "  ")
			return encoder.Encode(list)
		},
	}
	command.Flags().StringVar(&address, "admin", config.Default().Admin, "the `ADDR` of its admin port; ACTIVATOR_ADMIN also sets it")
	command.Flags().StringVarP(&output, "output", "o", "table", "the `FORMAT`: table or json")
	return command
}
