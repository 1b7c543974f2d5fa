# Builds each installer on its own platform, installs it there and runs the self-test.
# A tag such as v0.1.0 also drafts a release.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  installers:
    strategy:
      fail-fast: false
      matrix:
        include:
          - {platform: linux, runner: ubuntu-22.04, sign: LINUX_SIGN_COMMAND}
          - {platform: windows, runner: windows-2022, sign: WINDOWS_SIGN_COMMAND}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - name: Install NSIS
        if: matrix.platform == 'windows'
        shell: pwsh
        run: |
          choco install nsis --yes --no-progress
          Add-Content $env:GITHUB_PATH "${env:ProgramFiles(x86)}\NSIS"
      - name: Build
        shell: bash
        env:
          ISOLINE_SIGN: ${{ secrets[matrix.sign] }}
        run: |
          python -m pip install packaging
          python packaging/build.py ${{ matrix.platform }}

      - name: Install, self-test and remove on Linux
        if: matrix.platform == 'linux'
        run: |
          sudo apt-get update
          sudo apt-get install --yes xvfb ./dist/isoline_*_amd64.deb
          xvfb-run --auto-servernum isoline self-test --out self-test
          sudo dpkg --purge isoline
          tar --extract --file dist/isoline-*.tar.gz -C "$RUNNER_TEMP"
          xvfb-run --auto-servernum "$RUNNER_TEMP"/isoline-*/bin/isoline self-test
      - name: Install, self-test and remove on Windows
        if: matrix.platform == 'windows'
        shell: pwsh
        run: |
          $program = "$env:LOCALAPPDATA\Programs\Isoline"
          $setup = Start-Process (Get-Item dist\*-setup.exe).FullName /S -Wait -PassThru
          if ($setup.ExitCode) { throw "The installer exited with $($setup.ExitCode)" }
          & "$program\bin\isoline.exe" self-test --out self-test
          if ($LASTEXITCODE) { throw "The self-test failed" }
          Start-Process "$program\uninstall-isoline.exe" /S -Wait
          if (Test-Path $program) { throw "The uninstaller left files behind" }

      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: self-test-${{ matrix.platform }}
          path: self-test
      - uses: actions/upload-artifact@v4
        with:
          name: installers-${{ matrix.platform }}
          path: dist
          compression-level: 0

  draft:
    if: github.ref_type == 'tag'
    needs: installers
    runs-on: ubuntu-22.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          pattern: installers-*
          merge-multiple: true
          path: dist
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          test -f "dist/isoline_${GITHUB_REF_NAME#v}_amd64.deb"  # The tag names the version that was built.
          gh release create "$GITHUB_REF_NAME" dist/* --draft --generate-notes
