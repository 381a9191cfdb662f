#pragma once

#include <quill/Backend.h>
#include <quill/Frontend.h>
#include <quill/LogMacros.h>
#include <quill/Logger.h>
#include <quill/sinks/FileSink.h>

// With its default options, into a file.
static quill::Logger* const logger = [] {
  quill::Backend::start();
  quill::FileSinkConfig file;
  file.set_open_mode('w');
  return quill::Frontend::create_or_get_logger(
      "bench", quill::Frontend::create_or_get_sink<quill::FileSink>("quill.log", file));
}();

#define EMIT(event, ...) EMIT_##event(__VA_ARGS__)
#define EMIT_integers(...) LOG_INFO(logger, "integers {} {}", __VA_ARGS__)
#define EMIT_string(...) LOG_INFO(logger, "string {} {} {}", __VA_ARGS__)
