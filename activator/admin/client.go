package admin

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/http-activator/activator/activator"
)

const fetchTimeout = 10 * time.Second

// Fetch asks a running activator for its services. The address is a host and
// port, or a URL.
func Fetch(ctx context.Context, address string) (list ServiceList, err error) {
	base := strings.TrimSuffix(address, "/")
	if !strings.Contains(base, "://") {
		base = "http://" + base
	}
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, base+ServicesPath, nil)
	if err != nil {
		return list, fmt.Errorf("bad admin address %q: %w", address, err)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return list, fmt.Errorf("no activator answers at %s; --admin names its admin port: %w", address, err)
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK || json.NewDecoder(response.Body).Decode(&list) != nil || list.Services == nil {
		return list, fmt.Errorf("%s is not an activator's admin port: it answered %d, with no list of services", address, response.StatusCode)
	}
	return list, nil
}

// WriteTable writes one line for each service, with the steps of its latest wake.
func (l ServiceList) WriteTable(w io.Writer) error {
	if len(l.Services) == 0 {
		_, err := fmt.Fprintln(w, "No service is served.")
		return err
	}
	var lines strings.Builder
	lines.WriteString("SERVICE\tSTATE\tHELD\tENDPOINTS\tWAKES\tLAST WAKE\tSCALE CALL\tPOD READY\tDRAINED\tREASON\n")
	for _, service := range l.Services {
		age, last := "–", activator.WakeStatus{}
		if len(service.Wakes) > 0 {
			last = service.Wakes[0]
			age = time.Since(last.Started).Round(time.Second).String() + " ago"
		}
		reason := service.Reason
		if reason == "" && last.Failure != "" && service.ReadyEndpoints == 0 {
			reason = "last wake: " + last.Failure
		}
		fmt.Fprintf(&lines, "%s\t%s\t%d\t%d\t%d\t%s\t%s\t%s\t%s\t%s\n",
			printable(service.Name), service.State, service.Held, service.ReadyEndpoints, service.WakeCount, age,
			formatSeconds(last.ScaleSeconds), formatSeconds(last.ReadySeconds), formatSeconds(last.DrainedSeconds), printable(reason))
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	if _, err := io.WriteString(table, lines.String()); err != nil {
		return err
	}
	return table.Flush()
}

// printable keeps a pod's or a command's words from steering the terminal.
func printable(text string) string {
	return strings.Map(func(c rune) rune {
		if unicode.IsPrint(c) {
			return c
		}
		return ' '
	}, text)
}
