package view

import (
	"context"
	"net/url"

	"github.com/sluice-hpc/sluice/sinks/report"
)

// Answer is a report's rows, and the question that gave them.
type Answer struct {
	Data
	Question *report.Question
}

// Ask answers a report as a viewer may see it, and reads all its rows.
func Ask(
	ctx context.Context, reader *report.Reader, asked *report.Report, values url.Values, viewer report.Viewer,
) (Answer, error) {
	question, err := reader.Prepare(ctx, asked, values, viewer)
	if err != nil {
		return Answer{}, err
	}
	result, err := reader.Answer(ctx, question)
	if err != nil {
		return Answer{}, err
	}
	data, err := Read(result)
	return Answer{data, question}, err
}
