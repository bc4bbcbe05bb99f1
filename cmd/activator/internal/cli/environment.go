package cli

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// variable returns the name of the environment variable for a flag.
func variable(flag string) string {
	return "ACTIVATOR_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// ReadEnvironment is a PreRunE that gives each flag missing from the command
// line the value of its variable. An empty variable counts as unset.
func ReadEnvironment(command *cobra.Command, _ []string) error {
	var faults []error
	flags := command.Flags()
	flags.VisitAll(func(flag *pflag.Flag) {
		text := os.Getenv(variable(flag.Name))
		if text == "" || flag.Changed || flag.Name == "help" {
			return
		}
		values := []string{text}
		if _, repeatable := flag.Value.(pflag.SliceValue); repeatable {
			values = strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ' ' })
		}
		for _, value := range values {
			if err := flags.Set(flag.Name, value); err != nil {
				faults = append(faults, fmt.Errorf("%s: %w", variable(flag.Name), err))
			}
		}
	})
	return errors.Join(faults...)
}
