# Writes OUTPUT, the source file that defines assets.h: WEB/page.html with its style, SCRIPTS and CHART_JS inlined.
cmake_policy(VERSION 3.22)
file(READ ${WEB}/page.html page)
file(READ ${WEB}/style.css style)
file(READ ${CHART_JS} chart)
if(NOT chart MATCHES "Chart\\.js v3\\.")
  message(FATAL_ERROR "${CHART_JS} is not Chart.js 3 with its licence notice; set LAGGARD_CHART_JS")
endif()

# The modules become one, so their top-level names must differ.
set(script "")
foreach(file ${SCRIPTS})
  file(READ ${file} module)
  string(REGEX REPLACE "import {[^}]*} from \"[^\"]*\";\n" "" module "${module}")
  string(REPLACE "\nexport " "\n" module "\n${module}")
  string(APPEND script "${module}")
endforeach()

string(REPLACE "@DATA@" ")laggard\"sv;\nconst std::string_view kPageAfterData = R\"laggard(" page "${page}")
string(REPLACE "@STYLE@" "${style}" page "${page}")
string(REPLACE "@SCRIPT@" "${script}" page "${page}")
string(REPLACE "@CHART_JS@" "${chart}" page "${page}")
file(WRITE ${OUTPUT} "#include \"report/html/assets.h\"
namespace laggard::html {
using namespace std::string_view_literals;
const std::string_view kPageBeforeData = R\"laggard(${page})laggard\"sv;
}
")
