#include "cli/reading/printing.h"

#include "cli/output/messages.h"
#include "cli/reading/progress.h"

namespace tracer::cli {

Printing::Printing(const MakePrinter& make, const ctf::ReadOptions& options,
                   output::OutputStream& out)
    : options_(options), out_(out), batches_(options.threads + 2) {
  for (Batch& batch : batches_) batch.printer = make(batch.symbols);
}

void Printing::set_trace(const trace::Trace& trace) {
  for (Batch& batch : batches_) batch.symbols.set_trace(trace);
}

void Printing::Batch::print() {
  for (const auto& [record, source] : records) {
    if (record.type != nullptr) {
      printer->print(text, record, decoder.decode(record));
      if (decoder.error != nullptr)
        warnings.push_back(source->fields_left_out(record, decoder.error));
    } else if (!printer->print_loss(text, record)) {
      losses.push_back(output::describe_loss(record));
    }
  }
}

void Printing::add(const ctf::Record& record, const ctf::Reader& reader) {
  constexpr size_t max_records = 8192;
  constexpr uint64_t max_bits = 8 * mebibyte;
  constexpr size_t max_sources = 64;
  Batch& batch = batches_[current_];
  const auto& source = reader.source();
  const size_t stream = reader.stream_number();
  if (stream >= held_.size()) held_.resize(stream + 1);
  if (std::exchange(held_[stream], source.get()) != source.get()) batch.sources.push_back(source);
  batch.records.emplace_back(record, source.get());
  bits_ += record.type != nullptr ? record.end_position - record.header_position : 0;
  if (batch.records.size() == max_records || bits_ > max_bits ||
      batch.sources.size() > max_sources + held_.size())
    start(options_.threads != 0 ? std::launch::async : std::launch::deferred);
}

void Printing::start(std::launch how) {
  batches_[current_].printed = std::async(how, &Batch::print, &batches_[current_]);
  current_ = (current_ + 1) % batches_.size();
  bits_ = 0;
  held_.clear();
  write(batches_[current_]);
}

void Printing::write(Batch& batch) {
  if (!batch.printed.valid()) return;
  batch.printed.get();
  out_.write(batch.text.view());
  for (const ctf::Warning& warning : std::exchange(batch.warnings, {})) options_.warn(warning);
  for (const std::string& loss : std::exchange(batch.losses, {})) {
    Progress::erase();
    warn(loss);
  }
  batch.text.clear();
  batch.records.clear();
  batch.sources.clear();
}

void Printing::flush() {
  start(std::launch::deferred);
  for (size_t later = 1; later < batches_.size(); ++later)
    write(batches_[(current_ + later) % batches_.size()]);
  // A few records at a time then need only one batch's symbols.
  current_ = 0;
}

void Printing::cancel() {
  for (Batch& batch : batches_) batch.printed = {};
}

}  // namespace tracer::cli
