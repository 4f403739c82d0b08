#include "record.h"

#include <algorithm>
#include <locale>
#include <sstream>
#include <string_view>

namespace {

constexpr std::string_view kHex = "0123456789ABCDEF";

size_t hex_digit(char c) { return kHex.find(c >= 'a' && c <= 'f' ? char(c - 'a' + 'A') : c); }

std::string escape(const std::string& text) {
    std::string out;
    for (unsigned char c : text) {
        if (c < ' ' || c > '~' || c == '%' || c == '&' || c == '=' || c == '+') {
            out += {'%', kHex[c >> 4], kHex[c & 15]};
        } else {
            out += char(c);
        }
    }
    return out;
}

std::string unescape(const std::string& text) {
    std::string out;
    for (size_t i = 0; i < text.size(); ++i) {
        if (text[i] == '%' && i + 2 < text.size() && hex_digit(text[i + 1]) < 16 && hex_digit(text[i + 2]) < 16) {
            out += char(16 * hex_digit(text[i + 1]) + hex_digit(text[i + 2]));
            i += 2;
        } else {
            out += text[i];
        }
    }
    return out;
}

}  // namespace

Record Record::parse(std::string line) {
    if (line.rfind("\xEF\xBB\xBF", 0) == 0) line.erase(0, 3);
    line.erase(line.find_last_not_of("\r\n") + 1);
    size_t end = std::min(line.find(' '), line.size());
    Record record{line.substr(0, end)};
    while (end < line.size()) {
        const size_t start = end + 1;
        end = std::min(line.find('&', start), line.size());
        const size_t equals = line.find('=', start);
        if (equals < end) {
            record.set(unescape(line.substr(start, equals - start)),
                       unescape(line.substr(equals + 1, end - equals - 1)));
        }
    }
    return record;
}

std::string Record::line() const {
    std::string query;
    for (const auto& [key, value] : fields) query += (query.empty() ? "" : "&") + escape(key) + "=" + escape(value);
    return kind + " " + query + "\n";
}

const std::string& Record::text(const std::string& key) const {
    static const std::string nothing;
    const auto found = fields.find(key);
    return found == fields.end() ? nothing : found->second;
}

double Record::number(const std::string& key) const {
    std::istringstream stream(text(key));
    stream.imbue(std::locale::classic());
    double value = 0;
    stream >> value;
    return value;
}

Record& Record::set(const std::string& key, const std::string& value) {
    fields[key] = value;
    return *this;
}

Record& Record::set(const std::string& key, double value) { return set(key, to_text(value)); }

std::string to_text(double value) {
    std::ostringstream stream;
    stream.imbue(std::locale::classic());
    stream.precision(17);
    stream << value;
    return stream.str();
}
