package browser

import (
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// measureLooks applies WCAG's formulas to every element that has text of its own.
const measureLooks = `(() => {
  const luminance = color => {
    const [r, g, b] = color.match(/[\d.]+/g).map(c => (c /= 255) <= .04045 ? c / 12.92 : ((c + .055) / 1.055) ** 2.4);
    return .2126 * r + .7152 * g + .0722 * b;
  };
  const background = luminance(getComputedStyle(document.body).backgroundColor);
  const contrasts = [...document.body.querySelectorAll(":not(script)")]
    .filter(element => [...element.childNodes].some(node => node.nodeType == Node.TEXT_NODE && node.data.trim()))
    .map(element => luminance(getComputedStyle(element).color))
    .map(text => (Math.max(text, background) + .05) / (Math.min(text, background) + .05));
  const root = document.documentElement;
  return {background, leastContrast: Math.min(...contrasts), overflow: root.scrollWidth - root.clientWidth};
})()`

type looks struct {
	Background    float64 `json:"background"`
	LeastContrast float64 `json:"leastContrast"`
	Overflow      float64 `json:"overflow"`
}

// assertReadable checks the open page in light, in dark and on a small phone.
func (b *tab) assertReadable(name string) {
	for _, scheme := range []string{"dark", "light"} {
		b.prefer("prefers-color-scheme", scheme)
		seen := read[looks](b, measureLooks)
		assert.Equal(b.t, scheme == "light", seen.Background > .5, "%s has a background of luminance %v", scheme, seen.Background)
		assert.GreaterOrEqual(b.t, seen.LeastContrast, 4.5, scheme)
		b.photograph(name + "-" + scheme)
	}
	require.NoError(b.t, chromedp.Do(b.ctx, chromedp.EmulateViewport(320, 640)))
	assert.Zero(b.t, read[looks](b, measureLooks).Overflow, "the page is wider than a phone")
	b.photograph(name + "-phone")
}
