// A cubin is an ELF file. NVIDIA does not document its own sections, so what cannot be read is passed over.
#include "gpu/inject/kernel_code.h"

#include <elf.h>

#include <cstdint>
#include <cstring>
#include <map>
#include <unordered_map>
#include <vector>

#include "gpu/inject/guarded.h"

namespace metric_bisect::gpu {
namespace {

// By the hash of the symbol, since a framework loads tens of thousands with long names.
using KernelCodes = std::unordered_map<std::size_t, KernelCode>;

Guarded<KernelCodes>& kernel_codes() {
  static auto* const all = new Guarded<KernelCodes>;
  return *all;
}

std::size_t key_of(std::string_view symbol) { return std::hash<std::string_view>()(symbol); }

// Zeros past the end.
template <class Value>
Value value_at(std::string_view bytes, std::size_t offset) {
  Value value{};
  if (offset <= bytes.size() && sizeof value <= bytes.size() - offset)
    std::memcpy(&value, bytes.data() + offset, sizeof value);
  return value;
}

class Cubin {
 public:
  explicit Cubin(std::string_view bytes) : bytes_(bytes), header_(value_at<Elf64_Ehdr>(bytes, 0)) {}

  std::size_t sections() const { return bytes_.starts_with(ELFMAG) ? header_.e_shnum : 0; }
  Elf64_Shdr section(std::size_t index) const {
    return value_at<Elf64_Shdr>(bytes_, header_.e_shoff + index * sizeof(Elf64_Shdr));
  }
  std::string_view content_of(const Elf64_Shdr& section) const {
    return section.sh_offset < bytes_.size() ? bytes_.substr(section.sh_offset, section.sh_size) : "";
  }
  std::string_view name_of(const Elf64_Shdr& section) const {
    return text_at(header_.e_shstrndx, section.sh_name);
  }
  std::string_view symbol_name(const Elf64_Shdr& table, std::size_t index) const {
    return text_at(table.sh_link, value_at<Elf64_Sym>(content_of(table), index * sizeof(Elf64_Sym)).st_name);
  }

 private:
  std::string_view text_at(std::size_t table, std::size_t offset) const {
    const std::string_view texts = content_of(section(table));
    return offset < texts.size() ? texts.substr(offset, texts.find('\0', offset) - offset) : "";
  }

  std::string_view bytes_;
  Elf64_Ehdr header_;
};

// A kernel's attributes each have a format, an id and two bytes, which in one format are the size of the
// rest.
int barriers_in(std::string_view attributes, const Elf64_Shdr& code) {
  constexpr std::uint8_t kHasMoreBytes = 4;
  constexpr std::uint8_t kBarriers = 0x4c;
  for (std::size_t at = 0; at < attributes.size();) {
    const auto value = value_at<std::uint16_t>(attributes, at + 2);
    if (value_at<std::uint8_t>(attributes, at + 1) == kBarriers) return value;
    at += 4 + (value_at<std::uint8_t>(attributes, at) == kHasMoreBytes ? value : 0U);
  }
  // Older compilers put the number in the flags of the code's section.
  return static_cast<int>(code.sh_flags >> 20 & 0x7f);
}

// The call graph starts with pairs of a caller's and a callee's symbol, between two pairs that are marks.
void mark_launchers(const Cubin& cubin, const Elf64_Shdr& graph, KernelCodes& codes) {
  const Elf64_Shdr symbols = cubin.section(graph.sh_link);
  const std::string_view pairs = cubin.content_of(graph);
  std::multimap<std::uint32_t, std::uint32_t> callers;
  std::vector<std::uint32_t> launchers;
  for (std::size_t at = 8; value_at<std::uint32_t>(pairs, at) != 0; at += 8) {
    const auto callee = value_at<std::uint32_t>(pairs, at + 4);
    callers.emplace(callee, value_at<std::uint32_t>(pairs, at));
    const std::string_view name = cubin.symbol_name(symbols, callee);
    if (name == "cudaGraphLaunch" || name.find("LaunchDevice") != std::string_view::npos)
      launchers.push_back(callee);
  }
  for (std::size_t next = 0; next < launchers.size(); ++next) {
    while (const auto call = callers.extract(launchers[next])) launchers.push_back(call.mapped());
    codes[key_of(cubin.symbol_name(symbols, launchers[next]))].launches_kernels = true;
  }
}

}  // namespace

void read_module(std::string_view bytes) {
  constexpr std::string_view kAttributes = ".nv.info.";
  const Cubin cubin(bytes);
  KernelCodes codes;
  for (std::size_t index = 0; index < cubin.sections(); ++index) {
    const Elf64_Shdr section = cubin.section(index);
    const std::string_view name = cubin.name_of(section);
    if (name == ".nv.callgraph") mark_launchers(cubin, section, codes);
    if (name.starts_with(kAttributes))
      codes[key_of(name.substr(kAttributes.size()))].barriers =
          barriers_in(cubin.content_of(section), cubin.section(section.sh_info));
  }
  const auto all = kernel_codes().lock();
  for (const auto& [key, code] : codes) (*all)[key] = code;
}

KernelCode code_of(std::string_view symbol) {
  const auto all = kernel_codes().lock();
  const auto found = all->find(key_of(symbol));
  return found == all->end() ? KernelCode{} : found->second;
}

}  // namespace metric_bisect::gpu
