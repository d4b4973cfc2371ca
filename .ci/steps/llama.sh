# A real server for the LLM judge's tests.
[ -x .tools/llama/bin/llama-server ] || micromamba create --yes --quiet --prefix "$PWD/.tools/llama" \
    --override-channels --channel conda-forge 'llama.cpp=9222=cpu*'
