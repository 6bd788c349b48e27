// Package logs builds the zap loggers of hosts, workers and commands. Logs go
// to a file or to a service's stderr, never over a person's terminal.
package logs

import (
	"fmt"
	"io"
	"os"
	"path/filepath"

	"go.temporal.io/sdk/log"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"go.uber.org/zap/zapgrpc"
	"google.golang.org/grpc/grpclog"
	"gopkg.in/natefinch/lumberjack.v2"
)

const (
	maxFileMB = 10
	oldFiles  = 3
)

// File returns a logger that appends JSON lines to an owner-only file, rotated
// at 10 MB with three old files kept, and a function that closes the file.
func File(path string, level zapcore.Level) (*zap.Logger, func() error, error) {
	// Opening it here reports a bad path now, which lumberjack would not.
	f, err := Append(path)
	if err != nil {
		return nil, nil, err
	}
	if err := f.Close(); err != nil {
		return nil, nil, err
	}
	out := &lumberjack.Logger{Filename: path, MaxSize: maxFileMB, MaxBackups: oldFiles}
	return newLogger(zapcore.AddSync(out), level), out.Close, nil
}

// Append opens an owner-only log file for appending, and makes its folder.
func Append(path string) (*os.File, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, fmt.Errorf("cannot open the log: %w", err)
	}
	f, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, fmt.Errorf("cannot open the log: %w", err)
	}
	return f, nil
}

// Stderr returns a logger of JSON lines for a worker run as a service.
func Stderr(level zapcore.Level) *zap.Logger {
	return newLogger(zapcore.Lock(os.Stderr), level)
}

func newLogger(out zapcore.WriteSyncer, level zapcore.Level) *zap.Logger {
	format := zap.NewProductionEncoderConfig()
	format.EncodeTime = zapcore.ISO8601TimeEncoder
	format.EncodeDuration = zapcore.StringDurationEncoder
	// On a full disk zap would report every failed write on stderr.
	quiet := zap.ErrorOutput(zapcore.AddSync(io.Discard))
	return zap.New(zapcore.NewCore(zapcore.NewJSONEncoder(format), out, level), quiet)
}

// AtLeast returns a logger that drops entries below level.
func AtLeast(logger *zap.Logger, level zapcore.Level) *zap.Logger {
	if logger.Level() >= level {
		return logger
	}
	return logger.WithOptions(zap.IncreaseLevel(level))
}

// CaptureGlobals sends what gRPC and the standard log package would print to
// logger. It changes the whole process: call it from main, before any dial.
func CaptureGlobals(logger *zap.Logger) {
	grpclog.SetLoggerV2(zapgrpc.NewLogger(AtLeast(logger.Named("grpc"), zap.ErrorLevel)))
	zap.RedirectStdLog(logger)
}

// Temporal adapts logger for the Temporal SDK's client.Options.
func Temporal(logger *zap.Logger) log.Logger {
	return sdkLogger{logger.Sugar()}
}

type sdkLogger struct{ zap *zap.SugaredLogger }

func (l sdkLogger) Debug(msg string, keyvals ...any) { l.zap.Debugw(msg, keyvals...) }
func (l sdkLogger) Info(msg string, keyvals ...any)  { l.zap.Infow(msg, keyvals...) }
func (l sdkLogger) Warn(msg string, keyvals ...any)  { l.zap.Warnw(msg, keyvals...) }
func (l sdkLogger) Error(msg string, keyvals ...any) { l.zap.Errorw(msg, keyvals...) }
