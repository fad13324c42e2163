#include "tirc/compiler/run/array_files.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>

#include <map>

#include "tirc/compiler/io/numpy.h"
#include "tirc/compiler/parameters.h"

namespace tirc {
namespace {

const Array& pick(const std::vector<NamedArray>& arrays, const ArrayFile& file, const std::string& name) {
  std::vector<std::string> names;
  for (const NamedArray& entry : arrays) {
    if (arrays.size() == 1 || entry.name == name || entry.name == file.parameter) return entry.array;
    names.push_back(entry.name);
  }
  throw error("missing-argument", "{} has no array called `{}`", file.path, name)
      .note(fmt::format("it has: {}", fmt::join(names, ", ")))
      .help(suggestName(name, names));
}

}  // namespace

ArrayFile ArrayFile::parse(const std::string& text) {
  const size_t equals = text.find('=');
  if (equals == std::string::npos) return {"", text};
  return {text.substr(0, equals), text.substr(equals + 1)};
}

void readInputs(const Function& function, const std::vector<ArrayFile>& inputs, ArgumentBinder& binder) {
  const auto set = [&](size_t position, const Array& array, const std::string& origin) {
    const Param& param = function.params[position];
    binder.setArray(position, fromNumpyForm(array, param.buffer ? param.buffer->type : param.var.type()),
                    origin);
  };
  for (const ArrayFile& file : inputs) {
    const std::vector<NamedArray> arrays = readArrays(file.path);
    if (!file.parameter.empty()) {
      const size_t position = findParameter(function, file.parameter);
      set(position, pick(arrays, file, function.params[position].name()), file.path);
      continue;
    }
    for (const auto& [name, array] : arrays) {
      if (name.empty())
        throw error("bad-argument", "nothing says which parameter {} is for", file.path)
            .help(fmt::format("pass `--in NAME={}`", file.path));
      // `numpy.savez` calls its positional arguments arr_0, arr_1 and so on.
      set(findParameter(function,
                        name.starts_with("arr_") && std::isdigit(name[4]) != 0 ? name.substr(4) : name),
          array, fmt::format("`{}` in {}", name, file.path));
    }
  }
}

void addOutputs(const Function& function, const Arguments& arguments, const std::vector<ArrayFile>& outputs,
                OutputFiles& files) {
  std::map<std::string, std::vector<NamedArray>> archives;
  for (const ArrayFile& file : outputs) {
    if (file.parameter.empty()) {
      std::vector<NamedArray>& archive = archives[file.path];
      for (const auto& [param, use, array] :
           llvm::zip_equal(function.params, parameterUses(function), arguments.values)) {
        if (use.isWritten) archive.push_back({param.name(), array});
      }
      continue;
    }
    const size_t position = findParameter(function, file.parameter);
    if (extensionOf(file.path) == ".npz") {
      archives[file.path].push_back({function.params[position].name(), arguments.values[position]});
    } else {
      files.add(file.path, encodeNpy(arguments.values[position]));
    }
  }
  for (const auto& [path, arrays] : archives) files.add(path, encodeNpz(arrays));
}

}  // namespace tirc
