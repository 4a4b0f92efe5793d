#include <langinfo.h>
#include <unistd.h>

#include <chrono>
#include <clocale>
#include <string_view>

#include "commands.hpp"
#include "headgate/base/error.hpp"
#include "top_view.hpp"

// Otherwise erase, move and others are macros.
#define NCURSES_NOMACROS
#include <curses.h>

namespace headgate::ctl {
namespace {

/// The whole terminal, given back on destruction. ncurses does that on SIGINT and SIGTERM too.
class Terminal {
 public:
  Terminal() {
    std::setlocale(LC_CTYPE, "");
    screen_ = newterm(nullptr, stdout, stdin);
    if (screen_ == nullptr) throw base::Failure("TERM: unknown terminal; set it, or use --json");
    cbreak();
    noecho();
    curs_set(0);
    start_color();
    use_default_colors();
    for (const auto& [ink, colour] : {std::pair{Ink::good, COLOR_GREEN},
                                      {Ink::warning, COLOR_YELLOW},
                                      {Ink::bad, COLOR_RED},
                                      {Ink::neutral, COLOR_CYAN}}) {
      init_pair(static_cast<short>(ink), static_cast<short>(colour), -1);
    }
  }
  ~Terminal() {
    endwin();
    delscreen(screen_);
  }
  Terminal(const Terminal&) = delete;
  Terminal& operator=(const Terminal&) = delete;

  static void show(const TopView& view) {
    erase();
    const bool unicode = std::string_view(nl_langinfo(CODESET)) == "UTF-8";
    for (const Stroke& stroke :
         view.draw({static_cast<size_t>(LINES), static_cast<size_t>(COLS), unicode})) {
      attrset(stroke.ink == Ink::heading ? A_REVERSE : COLOR_PAIR(static_cast<int>(stroke.ink)));
      mvaddstr(stroke.row, stroke.column, stroke.text.c_str());
    }
    refresh();
  }

  /// A resize counts as a key.
  static int wait_for_key(std::chrono::nanoseconds at_most) {
    timeout(std::max<int>(0, std::chrono::ceil<std::chrono::milliseconds>(at_most).count()));
    return getch();
  }

 private:
  SCREEN* screen_;
};

int watch_top(const cli::Arguments& arguments) {
  if (wants_json(arguments)) {
    print_json(ask(arguments, "top"));
    return 0;
  }
  TopView view;
  const auto sample = [&] {
    Json stats = ask(arguments, "stats");
    view.update(std::move(stats), ask(arguments, "top"));
  };
  sample();
  if (isatty(STDIN_FILENO) == 0 || isatty(STDOUT_FILENO) == 0) {
    throw base::BadInput("top needs a terminal; use 'top --json' or 'stats'");
  }

  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::seconds period{1};
  const Terminal terminal;
  // A terminal that has hung up is no longer one.
  for (auto due = Clock::now() + period; isatty(STDIN_FILENO) != 0;) {
    Terminal::show(view);
    if (Terminal::wait_for_key(due - Clock::now()) == 'q') break;
    if (Clock::now() < due) continue;
    try {
      sample();
    } catch (const base::Failure& error) {
      view.set_error(error.what());
    }
    due = Clock::now() + period;
  }
  return 0;
}

}  // namespace

cli::Command top_command() {
  return {"top",
          "Watch rates, rules, and the heaviest and most refused clients and keys, full screen",
          {"headgatectl top", "headgatectl top --json | jq .most_refused"},
          {},
          watch_top};
}

}  // namespace headgate::ctl
