package notify

import (
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"strings"
	"text/template"
	"time"

	"github.com/sluice-hpc/sluice/schemas/site"
	"github.com/sluice-hpc/sluice/sinks/invoice"
	"github.com/sluice-hpc/sluice/sinks/table"
)

// Content is what a template can show. Its texts have no control characters, and each is one line, but for an
// Advice that is a check's remedy.
type Content struct {
	Rule string
	// Person is empty in a message to the administrators.
	Person           string
	Subject, Summary string
	Details          []string
	// JobsTitle says how the jobs were chosen.
	JobsTitle    string
	Jobs         []Job
	Advice, Link string

	files []invoice.File
}

// Job is one of the jobs that a notice is about. Its name is any cluster user's text.
type Job struct{ Cluster, ID, User, Name, Summary, Advice, Link string }

// Message is a notice or a digest, ready to be sent as plain text.
type Message struct {
	Subject, Body string
	// Files are attached to a mail.
	Files []invoice.File
}

//go:embed message.txt
var usualTemplate string

// longestName is how many characters of a job's name a message shows.
const longestName = 80

func (c Content) printable() Content {
	for _, text := range []*string{&c.Person, &c.Subject, &c.Summary} {
		*text = table.OneLine(*text)
	}
	c.Advice = table.Printable(c.Advice) // It is sluice's own text, and may have lines of YAML to paste.
	details, jobs := c.Details, c.Jobs
	c.Details, c.Jobs = nil, nil
	for _, detail := range details {
		c.Details = append(c.Details, table.OneLine(detail))
	}
	for _, job := range jobs {
		job.Name = table.OneLine(fmt.Sprintf("%.*s", longestName, job.Name))
		job.User, job.Advice = table.OneLine(job.User), table.OneLine(job.Advice)
		c.Jobs = append(c.Jobs, job)
	}
	return c
}

// render fills in a template, or the usual one if that is empty. The first line is the subject.
func render(text string, content Content) (Message, error) {
	parsed, err := template.New("template").Parse(cmp.Or(text, usualTemplate))
	if err != nil {
		return Message{}, err
	}
	var filled strings.Builder
	if err := parsed.Execute(&filled, content.printable()); err != nil {
		return Message{}, err
	}
	subject, body, _ := strings.Cut(strings.TrimSpace(filled.String()), "\n")
	if body = strings.TrimSpace(body); body == "" {
		return Message{}, errors.New("a template needs a line for the subject, and then a body")
	}
	return Message{strings.TrimSpace(subject), body + "\n", content.files}, nil
}

// CheckTemplates reports the site's templates that cannot be filled in.
func CheckTemplates(settings site.Notices) (faults error) {
	const x = "text"
	sample := Content{x, x, x, x, []string{x}, x, []Job{{x, x, x, x, x, x, x}}, x, x, nil}
	check := func(key, text string) {
		if _, err := render(text, sample); err != nil {
			faults = errors.Join(faults, fmt.Errorf("notices: %s: %w", key, err))
		}
	}
	check("digest_template", settings.DigestTemplate)
	for i, rule := range settings.Rules {
		check(fmt.Sprintf("rules[%d]", i), rule.Template)
	}
	return faults
}

func day(t time.Time) string { return t.Format(time.DateOnly) }
