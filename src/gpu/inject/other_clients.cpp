// It changes only what the dynamic loader would: the addresses that a CUPTI exports, for code that looks them
// up later, and the addresses that loaded code has imported. LD_PRELOAD would not reach a client that uses
// dlsym, and both it and LD_AUDIT keep some programs from starting.
#include "gpu/inject/other_clients.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>

#include "gpu/cupti/libraries.h"
#include "gpu/inject/replies.h"

// NOLINTBEGIN(performance-no-int-to-ptr): the loader's tables hold addresses as numbers.
namespace metric_bisect::gpu {
namespace {

// The caller cleans up the arguments, so one function serves for any of them.
CUptiResult do_nothing() { return CUPTI_SUCCESS; }

CUptiResult note_client() {
  add_to(live_counts().other_clients, 1);
  return CUPTI_SUCCESS;
}

struct MutedCall {
  const char* name;
  CUptiResult (*replacement)() = do_nothing;
};

constexpr auto kMutedCalls = std::to_array<MutedCall>({{"cuptiSubscribe"},
                                                       {"cuptiSubscribe_v2"},
                                                       {"cuptiUnsubscribe"},
                                                       {"cuptiFinalize"},
                                                       {"cuptiEnableCallback"},
                                                       {"cuptiEnableDomain", note_client},
                                                       {"cuptiEnableAllDomains", note_client},
                                                       {"cuptiSetThreadIdType"},
                                                       {"cuptiActivityEnable", note_client},
                                                       {"cuptiActivityEnableContext", note_client},
                                                       {"cuptiActivityDisable"},
                                                       {"cuptiActivityDisableContext"},
                                                       {"cuptiActivityEnableLatencyTimestamps"},
                                                       {"cuptiActivityEnableRuntimeApi"},
                                                       {"cuptiActivityEnableDriverApi"},
                                                       {"cuptiActivityEnableHWTrace"},
                                                       {"cuptiActivityEnableCudaEventDeviceTimestamps"},
                                                       {"cuptiActivityRegisterCallbacks"},
                                                       {"cuptiActivityRegisterTimestampCallback"},
                                                       {"cuptiActivityFlush"},
                                                       {"cuptiActivityFlushAll"},
                                                       {"cuptiActivityFlushPeriod"},
                                                       {"cuptiActivitySetAttribute"},
                                                       {"cuptiActivityPushExternalCorrelationId"},
                                                       {"cuptiActivityPopExternalCorrelationId"}});

struct LoadedObject {
  std::string path;
  ElfW(Addr) base;
  std::span<const ElfW(Phdr)> segments;

  // As the loader has left the page. Nothing if the address is not in this object.
  int protection_of(ElfW(Addr) address) const {
    int protection = PROT_NONE;
    const auto page = static_cast<ElfW(Addr)>(::getpagesize());
    for (const ElfW(Phdr) & segment : segments) {
      const ElfW(Addr) begin = base + segment.p_vaddr;
      const ElfW(Addr) end = begin + segment.p_memsz;
      if (segment.p_type == PT_GNU_RELRO && begin <= address && address < end / page * page) return PROT_READ;
      if (segment.p_type == PT_LOAD && begin <= address && address < end)
        protection = PROT_READ | ((segment.p_flags & PF_W) != 0 ? PROT_WRITE : 0) |
                     ((segment.p_flags & PF_X) != 0 ? PROT_EXEC : 0);
    }
    return protection;
  }

  // Where the system forbids it, the client stays as it was.
  void write(ElfW(Addr) address, ElfW(Addr) value) const {
    const int protection = protection_of(address);
    void* page = reinterpret_cast<void*>(address - address % static_cast<ElfW(Addr)>(::getpagesize()));
    if (protection == PROT_NONE || ::mprotect(page, 1, protection | PROT_WRITE) != 0) return;
    *reinterpret_cast<ElfW(Addr)*>(address) = value;
    ::mprotect(page, 1, protection);
  }

  ElfW(Addr) dynamic_entry(ElfW(Sxword) tag) const {
    for (const ElfW(Phdr) & segment : segments) {
      if (segment.p_type != PT_DYNAMIC) continue;
      for (auto* entry = reinterpret_cast<const ElfW(Dyn)*>(base + segment.p_vaddr); entry->d_tag != DT_NULL;
           ++entry) {
        if (entry->d_tag == tag) return entry->d_un.d_val;
      }
    }
    return 0;
  }

  // Null unless the loader has made the entry an address in this object, as it does for all but the kernel's
  // own.
  template <class Entry>
  const Entry* table(ElfW(Sxword) tag) const {
    const ElfW(Addr) address = dynamic_entry(tag);
    return protection_of(address) == PROT_NONE ? nullptr : reinterpret_cast<const Entry*>(address);
  }
};

std::vector<LoadedObject> loaded_objects() {
  std::vector<LoadedObject> objects;
  dl_iterate_phdr(
      [](dl_phdr_info* object, std::size_t /*size*/, void* all) {
        static_cast<std::vector<LoadedObject>*>(all)->push_back(
            {object->dlpi_name, object->dlpi_addr, {object->dlpi_phdr, object->dlpi_phnum}});
        return 0;
      },
      &objects);
  return objects;
}

void mute_imports(const LoadedObject& object, ElfW(Sxword) table_tag, ElfW(Sxword) size_tag) {
  const auto* symbols = object.table<ElfW(Sym)>(DT_SYMTAB);
  const auto* names = object.table<char>(DT_STRTAB);
  const auto* first = object.table<ElfW(Rela)>(table_tag);
  if (symbols == nullptr || names == nullptr || first == nullptr) return;
  const std::span imports(first, object.dynamic_entry(size_tag) / sizeof(ElfW(Rela)));
  // Most of a large library's relocations come first and name no symbol.
  for (const ElfW(Rela) & import :
       imports.subspan(table_tag == DT_RELA ? object.dynamic_entry(DT_RELACOUNT) : 0)) {
    const ElfW(Sym)& symbol = symbols[ELF64_R_SYM(import.r_info)];
    if (symbol.st_shndx != SHN_UNDEF || std::strncmp(names + symbol.st_name, "cupti", 5) != 0) continue;
    for (const MutedCall& call : kMutedCalls) {
      if (std::string_view(call.name) == names + symbol.st_name)
        object.write(object.base + import.r_offset, reinterpret_cast<ElfW(Addr)>(call.replacement));
    }
  }
}

void mute_exports(const LoadedObject& object, void* library) {
  for (const MutedCall& call : kMutedCalls) {
    Dl_info found{};
    ElfW(Sym)* symbol = nullptr;
    void* address = dlsym(library, call.name);
    if (address != nullptr &&
        dladdr1(address, &found, reinterpret_cast<void**>(&symbol), RTLD_DL_SYMENT) != 0 &&
        symbol != nullptr && std::string_view(call.name) == found.dli_sname)
      object.write(reinterpret_cast<ElfW(Addr)>(&symbol->st_value),
                   reinterpret_cast<ElfW(Addr)>(call.replacement) - object.base);
  }
}

}  // namespace

void mute_other_clients(const std::vector<std::string>& other_cuptis) {
  if (dlsym(RTLD_DEFAULT, "Py_IsInitialized") != nullptr) {
    for (const auto& path : other_cuptis) dlopen(path.c_str(), RTLD_LAZY);
  }
  const auto ours = reinterpret_cast<ElfW(Addr)>(cupti_symbol("cuptiActivityGetNextRecord"));
  for (const LoadedObject& object : loaded_objects()) {
    // The handle keeps another thread from unloading the object meanwhile.
    void* library = dlopen(object.path.empty() ? nullptr : object.path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
    if (library == nullptr) continue;
    if (object.path.find("/libcupti.") != std::string::npos || object.protection_of(ours) != PROT_NONE) {
      mute_exports(object, library);
    } else {
      mute_imports(object, DT_JMPREL, DT_PLTRELSZ);
      mute_imports(object, DT_RELA, DT_RELASZ);
      dlclose(library);
    }
  }
}

}  // namespace metric_bisect::gpu
// NOLINTEND(performance-no-int-to-ptr)
