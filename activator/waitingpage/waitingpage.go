// Package waitingpage renders what a browser shows while its service wakes.
package waitingpage

import (
	"bytes"
	_ "embed"
	"fmt"
	"html/template"
)

// Data is what a template may show. Host and Path come from the request, and
// html/template keeps them text.
type Data struct {
	Host, Path string
	// Seconds is how long the wake has taken so far.
	Seconds int
}

//go:embed page.html
var builtInText string

var builtIn = template.Must(template.New("waiting page").Parse(builtInText))

// Load reads a template that replaces the built-in page, and tries it out.
func Load(path string) (*template.Template, error) {
	page, err := template.ParseFiles(path)
	if err == nil {
		err = try(page)
	}
	if err != nil {
		return nil, fmt.Errorf("waiting page (its fields are .Host, .Path and .Seconds): %w", err)
	}
	return page, nil
}

func try(page *template.Template) error {
	rendered, err := Render(page, Data{Host: "shop.example.com", Path: "/cart", Seconds: 1})
	if err == nil && len(bytes.TrimSpace(rendered)) == 0 {
		return fmt.Errorf("%s gives an empty page", page.Name())
	}
	return err
}

// Render fills in a template; nil means the built-in one.
func Render(page *template.Template, data Data) ([]byte, error) {
	if page == nil {
		page = builtIn
	}
	var rendered bytes.Buffer
	if err := page.Execute(&rendered, data); err != nil {
		return nil, err
	}
	return rendered.Bytes(), nil
}
