package main

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"golang.org/x/term"
)

// descriptor is a writer that may be a terminal.
type descriptor interface{ Fd() uintptr }

func isTerminal(file descriptor) bool { return term.IsTerminal(int(file.Fd())) }

// sizeOf returns the size of the terminal that w is, or zeros. One that tells no size has 80 columns and no height.
func sizeOf(w io.Writer) (width, height int) {
	file, isFile := w.(descriptor)
	if !isFile || !isTerminal(file) {
		return 0, 0
	}
	width, height, _ = term.GetSize(int(file.Fd()))
	return cmp.Or(width, 80), height
}

func widthOf(w io.Writer) int {
	width, _ := sizeOf(w)
	return width
}

// paged calls write with w, or with the user's pager once there is more than a terminal holds.
func paged(w io.Writer, write func(io.Writer) error) error {
	_, height := sizeOf(w)
	terminal, isFile := w.(*os.File)
	command := pagerCommand()
	if height == 0 || !isFile || command == "" {
		return write(w)
	}
	p := &pager{terminal: terminal, height: height, command: command}
	err := write(p)
	if errors.Is(err, syscall.EPIPE) { // The reader has left the pager.
		err = nil
	}
	return errors.Join(err, p.close())
}

// pagerCommand returns the shell command that pages, or "" for none.
func pagerCommand() string {
	command, isSet := os.LookupEnv("SLUICE_PAGER")
	if !isSet {
		command, isSet = os.LookupEnv("PAGER")
	}
	if !isSet && os.Getenv("TERM") != "dumb" {
		command = "less"
	}
	words := strings.Fields(command)
	if len(words) == 0 {
		return ""
	}
	if _, err := exec.LookPath(words[0]); err != nil {
		return ""
	}
	return command
}

// pager holds back what is written until that fills the terminal, and then starts its command.
type pager struct {
	terminal *os.File
	height   int
	command  string

	held    []byte
	process *exec.Cmd
	input   io.WriteCloser
}

func (p *pager) Write(text []byte) (int, error) {
	if p.input != nil {
		return p.input.Write(text)
	}
	if p.held = append(p.held, text...); bytes.Count(p.held, []byte("\n")) < p.height {
		return len(text), nil
	}
	process := exec.Command("/bin/sh", "-c", p.command)
	process.Stdout, process.Stderr = p.terminal, os.Stderr
	// less is to scroll wide rows sideways, and to leave the text on the screen. The user's own LESS wins.
	process.Env = append([]string{"LESS=FSX", "LESSCHARSET=utf-8"}, os.Environ()...)
	input, err := process.StdinPipe()
	if err == nil {
		err = process.Start()
	}
	if err != nil {
		return 0, err
	}
	p.process, p.input = process, input
	_, err = input.Write(p.held)
	return len(text), err
}

func (p *pager) close() error {
	if p.input == nil {
		_, err := p.terminal.Write(p.held)
		return err
	}
	_ = p.input.Close()
	_ = p.process.Wait() // How the reader left the pager is no fault of the command.
	return nil
}
