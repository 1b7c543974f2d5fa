; Installs for the current user alone, so it needs no administrator. windows_installer.py defines the symbols.
; Neither the installer nor the uninstaller touches the workspace.

!if /FileExists "${NSISDIR}/Stubs/zlib_solid-amd64-unicode"
  Target amd64-unicode
!endif
Unicode true
SetCompressor /SOLID zlib
RequestExecutionLevel user
ManifestDPIAware true
Name "Isoline"
BrandingText "Isoline ${VERSION}"
OutFile "${OUT}"
InstallDir "$LOCALAPPDATA\Programs\Isoline"

!define REGISTRATION "Software\Microsoft\Windows\CurrentVersion\Uninstall\Isoline"
!define FILE_TYPE "Isoline.Recording"
!define WINDOW "$INSTDIR\bin\isoline-window.exe"
!define ICON "$INSTDIR\bin\isoline.ico"
!define EXIT_RUNNING 3
!define EXIT_FOLDER_TAKEN 4
InstallDirRegKey HKCU "${REGISTRATION}" InstallLocation

VIProductVersion "${VERSION}.0"
VIAddVersionKey ProductName "Isoline"
VIAddVersionKey FileDescription "Isoline installer"
VIAddVersionKey FileVersion "${VERSION}"
VIAddVersionKey LegalCopyright "Apache License 2.0"

; The uninstaller exists only inside makensis, so it is signed from here.
!uninstfinalize '"${PYTHON}" "${SIGN_SCRIPT}" "%1"' = 0

!include FileFunc.nsh
!include LogicLib.nsh
!include MUI2.nsh
!include WinMessages.nsh
!define MUI_ICON "${TREE}/bin/isoline.ico"
!define MUI_UNICON "${TREE}/bin/isoline.ico"
!define MUI_WELCOMEPAGE_TEXT "Isoline finds myocardial ischemia in long ECG recordings. It is research \
  software, not a certified medical device.$\r$\n$\r$\nIt is installed for you alone and needs no \
  administrator. Your reviews are kept when you upgrade or uninstall it."
!define MUI_FINISHPAGE_RUN "${WINDOW}"
!define MUI_UNCONFIRMPAGE_TEXT_TOP "The program will be removed. Your reviews and recordings stay."
!insertmacro MUI_PAGE_WELCOME
!insertmacro MUI_PAGE_DIRECTORY
!insertmacro MUI_PAGE_INSTFILES
!insertmacro MUI_PAGE_FINISH
!insertmacro MUI_UNPAGE_CONFIRM
!insertmacro MUI_UNPAGE_INSTFILES
!insertmacro MUI_LANGUAGE English

!macro Refuse CODE MESSAGE
  MessageBox MB_OK|MB_ICONSTOP "${MESSAGE}" /SD IDOK
  SetErrorLevel ${CODE}
  Quit
!macroend

; A running program's file cannot be opened for writing.
!macro RefuseIfRunning PROGRAM
  ${If} ${FileExists} "$INSTDIR\runtime\${PROGRAM}"
    ClearErrors
    FileOpen $0 "$INSTDIR\runtime\${PROGRAM}" a
    ${If} ${Errors}
      !insertmacro Refuse ${EXIT_RUNNING} "Isoline is running. Close it and try again."
    ${EndIf}
    FileClose $0
  ${EndIf}
!macroend

!macro RefuseIfInUse
  !insertmacro RefuseIfRunning python.exe
  !insertmacro RefuseIfRunning pythonw.exe
!macroend

; Only what the installer wrote, so that anything else in the folder survives.
!macro RemoveProgram
  RMDir /r "$INSTDIR\bin"
  RMDir /r "$INSTDIR\runtime"
  RMDir /r "$INSTDIR\licenses"
  Delete "$INSTDIR\LICENSE"
  Delete "$INSTDIR\sbom.cdx.json"
!macroend

!macro ChangePath ACTION
  nsExec::ExecToLog '"$INSTDIR\runtime\python.exe" -B "$INSTDIR\runtime\user_path.py" ${ACTION} "$INSTDIR\bin"'
  Pop $0
  SendMessage ${HWND_BROADCAST} ${WM_SETTINGCHANGE} 0 "STR:Environment" /TIMEOUT=2000
!macroend

; Listed under "Open with". Another program that is the default stays so.
!macro Offer EXTENSION
  WriteRegStr HKCU "Software\Classes\${EXTENSION}\OpenWithProgids" "${FILE_TYPE}" ""
!macroend

!macro Withdraw EXTENSION
  DeleteRegValue HKCU "Software\Classes\${EXTENSION}\OpenWithProgids" "${FILE_TYPE}"
!macroend

!macro ForEachExtension ACTION
  !insertmacro ${ACTION} .edf
  !insertmacro ${ACTION} .bdf
  !insertmacro ${ACTION} .hea
  !insertmacro ${ACTION} .ecg
  System::Call "shell32::SHChangeNotify(i 0x08000000, i 0, p 0, p 0)"
!macroend

Section
  !insertmacro RefuseIfInUse
  ${IfNot} ${FileExists} "$INSTDIR\uninstall-isoline.exe"
    ${DirState} "$INSTDIR" $0
    ${If} $0 == 1
      !insertmacro Refuse ${EXIT_FOLDER_TAKEN} "$INSTDIR holds other files. Choose a new or empty folder."
    ${EndIf}
  ${EndIf}
  !insertmacro RemoveProgram
  SetOutPath "$INSTDIR"
  ; First, so that an interrupted installation can be repeated or removed.
  WriteUninstaller "$INSTDIR\uninstall-isoline.exe"
  File /r "${TREE}\*"

  SetOutPath "$DOCUMENTS"
  CreateShortcut "$SMPROGRAMS\Isoline.lnk" "${WINDOW}" "" "${ICON}"
  WriteRegStr HKCU "Software\Classes\${FILE_TYPE}" "" "ECG recording"
  WriteRegStr HKCU "Software\Classes\${FILE_TYPE}\DefaultIcon" "" "${ICON}"
  WriteRegStr HKCU "Software\Classes\${FILE_TYPE}\Application" ApplicationName "Isoline"
  WriteRegStr HKCU "Software\Classes\${FILE_TYPE}\Application" ApplicationIcon "${ICON}"
  WriteRegStr HKCU "Software\Classes\${FILE_TYPE}\shell\open\command" "" '"${WINDOW}" open "%1"'
  !insertmacro ForEachExtension Offer
  !insertmacro ChangePath add

  WriteRegStr HKCU "${REGISTRATION}" DisplayName "Isoline"
  WriteRegStr HKCU "${REGISTRATION}" DisplayVersion "${VERSION}"
  WriteRegStr HKCU "${REGISTRATION}" DisplayIcon "${ICON}"
  WriteRegStr HKCU "${REGISTRATION}" Publisher "The Isoline project"
  WriteRegStr HKCU "${REGISTRATION}" InstallLocation "$INSTDIR"
  WriteRegStr HKCU "${REGISTRATION}" UninstallString '"$INSTDIR\uninstall-isoline.exe"'
  WriteRegStr HKCU "${REGISTRATION}" QuietUninstallString '"$INSTDIR\uninstall-isoline.exe" /S'
  WriteRegDWORD HKCU "${REGISTRATION}" NoModify 1
  WriteRegDWORD HKCU "${REGISTRATION}" NoRepair 1
  SectionGetSize 0 $0
  WriteRegDWORD HKCU "${REGISTRATION}" EstimatedSize $0
SectionEnd

Section Uninstall
  !insertmacro RefuseIfInUse
  !insertmacro ChangePath remove
  !insertmacro ForEachExtension Withdraw
  DeleteRegKey HKCU "Software\Classes\${FILE_TYPE}"
  DeleteRegKey HKCU "${REGISTRATION}"
  Delete "$SMPROGRAMS\Isoline.lnk"
  !insertmacro RemoveProgram
  Delete "$INSTDIR\uninstall-isoline.exe"
  RMDir "$INSTDIR"
SectionEnd
