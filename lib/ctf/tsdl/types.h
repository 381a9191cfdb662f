#pragma once

#include <map>
#include <vector>

#include "lib/ctf/model/metadata.h"
#include "lib/ctf/tsdl/scanner.h"

namespace tracer::ctf {

// Parses the metadata language's types, and keeps their names.
class TsdlTypes {
 public:
  TsdlTypes(TsdlScanner& in, Metadata& metadata) : in_(in), metadata_(metadata) {}

  // Takes a typedef or a typealias up to its ';', if one comes next.
  bool take_definition();
  TypePointer type();

  void enter_scope();
  void leave_scope() { scopes_.pop_back(); }

  // Counts things that take memory against the limit.
  void charge(size_t count);

 private:
  // If the type is an alias and a name may follow it, `name` gets its last word.
  TypePointer specifier(std::string* name);
  TypePointer alias(std::string* name);
  TypePointer scalar(Kind kind);
  TypePointer compound(Kind kind);
  TypePointer enumeration();
  void read_members(Type& type);
  std::vector<Member> declarations();
  TypePointer with_suffixes(TypePointer type);
  Attributes attributes();
  uint32_t checked_alignment(uint64_t bits);
  std::string path();
  TypePointer finish(Type type);
  TypePointer find(const std::string& name);
  TypePointer define(const std::string& name, TypePointer type);

  TsdlScanner& in_;
  Metadata& metadata_;
  std::vector<std::map<std::string, TypePointer>> scopes_{1};
  size_t charged_ = 0;
};

}  // namespace tracer::ctf
