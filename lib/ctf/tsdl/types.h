#pragma once

#include <map>
#include <vector>

#include "lib/ctf/model/metadata.h"
#include "lib/ctf/tsdl/scanner.h"

namespace tracer::ctf {

// Parses the metadata language's types, and keeps their names.
class TsdlTypes : public TypeMaker {
 public:
  TsdlTypes(TsdlScanner& in, Metadata& metadata)
      : TypeMaker(metadata, [&in](const std::string& reason) { in.refuse(reason); }),
        in_(in),
        metadata_(metadata) {}

  // Takes a typedef or a typealias up to its ';', if one comes next.
  bool take_definition();
  TypePointer type();

  void enter_scope();
  void leave_scope() { scopes_.pop_back(); }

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
  std::string path();
  TypePointer find(const std::string& name);
  TypePointer define(const std::string& name, TypePointer type);

  TsdlScanner& in_;
  Metadata& metadata_;
  std::vector<std::map<std::string, TypePointer>> scopes_{1};
};

}  // namespace tracer::ctf
