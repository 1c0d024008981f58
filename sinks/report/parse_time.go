package report

import "github.com/sluice-hpc/sluice/schemas"

// ParseTime reads a parameter of TypeTime.
var ParseTime = schemas.ParseTime
