#include "report/screen.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <vector>

#include "base/strings.h"

namespace metric_bisect {
namespace {

bool is_bare_option(std::string_view word) {
  return word.size() > 1 && word.front() == '-' && std::isalpha(static_cast<unsigned char>(word.back())) != 0;
}

// Saved reports and rule files give a command as the end of a sentence, after a colon.
bool is_command(std::string_view rest) {
  const std::string_view program = rest.substr(0, rest.find(' '));
  const Strings programs{"ncu", "nvprof", "nsys", "metric-bisect", "dcgmi", "nvidia-smi", "echo", "env"};
  return contains(programs, std::string(program.substr(program.rfind('/') + 1))) && !contains(rest, ". ");
}

// The pieces of the line that must stay whole. One space stands between each two.
std::vector<std::string_view> unbreakable_pieces(std::string_view line) {
  std::vector<std::string_view> pieces;
  std::size_t piece = 0;
  std::size_t word = 0;
  for (std::size_t i = 0; i < line.size(); ++i) {
    if (line[i] == '`') {
      if (const std::size_t closing = line.find('`', i + 1); closing != std::string_view::npos) i = closing;
    } else if (line[i] == ' ') {
      if (i > word && !is_bare_option(line.substr(word, i - word))) {
        pieces.push_back(line.substr(piece, i - piece));
        piece = i + 1;
      }
      word = i + 1;
      if (i > 0 && line[i - 1] == ':' && is_command(line.substr(word))) break;
    }
  }
  pieces.push_back(line.substr(piece));
  return pieces;
}

const char* escape_code_of(Colour colour) {
  if (colour == Colour::good) return "1;32";
  if (colour == Colour::bad) return "1;31";
  return colour == Colour::command ? "36" : "1";
}

}  // namespace

std::string wrapped(std::string_view line, std::size_t indent, std::size_t width) {
  std::string text;
  std::size_t column = indent;
  for (std::string_view piece : unbreakable_pieces(line)) {
    if (!text.empty() && column + 1 + piece.size() > width) {
      piece.remove_prefix(std::min(piece.find_first_not_of(' '), piece.size()));
      text += '\n' + std::string(indent, ' ');
      column = indent;
    } else if (!text.empty()) {
      text += ' ';
      ++column;
    }
    text += piece;
    column += piece.size();
  }
  return text;
}

std::string coloured(const std::string& text, Colour colour, const Screen& screen) {
  if (!screen.has_colour || text.empty()) return text;
  return fmt::format("\x1b[{}m{}\x1b[0m", escape_code_of(colour), text);
}

}  // namespace metric_bisect
