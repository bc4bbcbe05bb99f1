package admin

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"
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
