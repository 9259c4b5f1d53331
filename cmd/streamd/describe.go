package main

import (
	"fmt"
	"os"

	"github.com/streamd-io/streamd/daemon/config"
	"github.com/streamd-io/streamd/stages"
)

type stagesCommand struct {
	Name string `arg:"" optional:"" help:"One stage or preset. Without it, all are shown."`
}

func (c *stagesCommand) Run() error {
	text, err := stages.Reference(c.Name)
	if err != nil {
		return usagef("%v", err)
	}
	_, err = fmt.Print(text)
	return err
}

type schemaCommand struct{}

func (schemaCommand) Run() error {
	text, err := config.Schema()
	if err == nil {
		_, err = os.Stdout.Write(text)
	}
	return err
}
